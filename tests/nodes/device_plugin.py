"""A device plug-in that offers a kubelet one pretend GPU."""

import asyncio

import grpc

from tests.builders import GPU
from tests.space import eventually

_SOCKET = "gpu.sock"


def _message(*fields):
    """A protocol buffer of short fields that are numbered from 1. The API needs no other kind."""
    return b"".join(bytes([number << 3 | 2, len(each)]) + each for number, each in enumerate(fields, 1))


class DevicePlugin:
    def __init__(self, folder):
        self._folder = folder
        self._server = None
        self.failing = False
        """Whether it refuses to allocate the GPU, which it still calls healthy."""

    async def start(self):
        """A kubelet that starts removes all sockets, so this waits for its own."""

        async def listening():
            return (self._folder / "kubelet.sock").exists()

        await eventually(listening)
        handlers = {
            "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(self._options),
            "ListAndWatch": grpc.unary_stream_rpc_method_handler(self._list_and_watch),
            "Allocate": grpc.unary_unary_rpc_method_handler(self._allocate),
        }
        service = grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", handlers)
        self._server = grpc.aio.server(handlers=[service])
        self._server.add_insecure_port(f"unix://{self._folder / _SOCKET}")
        await self._server.start()
        async with grpc.aio.insecure_channel(f"unix://{self._folder}/kubelet.sock") as kubelet:
            register = kubelet.unary_unary("/v1beta1.Registration/Register")
            await register(_message(b"v1beta1", _SOCKET.encode(), GPU.encode()), wait_for_ready=True)

    async def stop(self):
        await self._server.stop(0)
        (self._folder / "kubelet.sock").unlink()

    async def _options(self, request, context):
        return _message()

    async def _list_and_watch(self, request, context):
        yield _message(_message(b"gpu-0", b"Healthy"))
        await asyncio.Future()

    async def _allocate(self, request, context):
        if self.failing:
            await context.abort(grpc.StatusCode.INTERNAL, "the GPU has fallen off the bus")
        return _message(_message())
