"""The controller as a long-lived process: its Lease, its probes and metrics, and its log."""

import contextlib
import json
import logging
import secrets
import socket

from gangline.controller._controller import Controller, Options
from gangline.kube import Api, Lease
from gangline.model.objects import timestamp

log = logging.getLogger(__name__)

LEASE_NAME = "gangline"


async def serve(
    api: Api, options: Options, listen: tuple[str, int] | None, lease_seconds: int | None
) -> None:
    """With `lease_seconds`, only while this process is the leader."""
    identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
    lease = Lease(api, api.namespace, LEASE_NAME, identity, lease_seconds) if lease_seconds else None
    controller, leading = Controller(api, options), False
    async with contextlib.AsyncExitStack() as stack:
        if listen:
            from gangline.controller._endpoints import endpoints  # A server takes 2 MiB.

            # One that stands by is ready too, or a rolling update would never end.
            await stack.enter_async_context(
                endpoints(listen, controller, lambda: controller.ready.is_set() or not leading)
            )
        if lease:
            log.info("Standing by for the Lease %s/%s as %s", api.namespace, LEASE_NAME, identity)
            await stack.enter_async_context(lease.held())
            api.before_write = lease.check
            stack.callback(setattr, api, "before_write", lambda: None)
        leading = True
        await controller.run()


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {"time": timestamp(record.created), "level": record.levelname, "message": record.getMessage()}
        failure = {"exception": self.formatException(record.exc_info)} if record.exc_info else {}
        return json.dumps({**entry, **getattr(record, "fields", {}), **failure})
