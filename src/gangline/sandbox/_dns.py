"""The cluster's name server. It answers from the watch caches, and lets nothing be cached."""

import asyncio
from collections.abc import Sequence
from typing import Any, cast

from dnslib import PTR, QTYPE, RCODE, RR, A, DNSError, DNSRecord

from gangline.sandbox._plan import DOMAIN, NODE_ADDRESS
from gangline.sandbox._services import Services

_REVERSE = ".in-addr.arpa"
_MOST_ANSWERS = 20  # What surely fits one datagram; there is no TCP to fall back on.


def resolver_config(namespace: str, searches: Sequence[str]) -> str:
    domains = dict.fromkeys([f"{namespace}.svc.{DOMAIN}", f"svc.{DOMAIN}", DOMAIN, *searches])
    return f"nameserver {NODE_ADDRESS}\nsearch {' '.join(domains)}\noptions ndots:5\n"


async def serve_names(services: Services) -> None:
    loop = asyncio.get_running_loop()
    await loop.create_datagram_endpoint(lambda: _NameServer(services), local_addr=(NODE_ADDRESS, 53))


class _NameServer(asyncio.DatagramProtocol):
    def __init__(self, services: Services) -> None:
        self._services = services

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.DatagramTransport, transport)

    def datagram_received(self, data: bytes, sender: Any) -> None:
        try:
            query = DNSRecord.parse(data)
        except DNSError:
            return
        name = str(query.q.qname).lower().rstrip(".")
        if name.endswith(_REVERSE):
            address = ".".join(reversed(name.removesuffix(_REVERSE).split(".")))
            kind, records = QTYPE.PTR, [PTR(each) for each in self._services.names(address)]
        else:
            kind, records = QTYPE.A, [A(each) for each in self._services.addresses(name)]
        reply = query.reply()
        if not records:
            reply.header.rcode = RCODE.NXDOMAIN
        elif query.q.qtype == kind:
            reply.add_answer(
                *(RR(query.q.qname, kind, rdata=each, ttl=0) for each in records[:_MOST_ANSWERS])
            )
        self._transport.sendto(reply.pack(), sender)
