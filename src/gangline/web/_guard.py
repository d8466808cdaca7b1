"""Which requests are answered, and what the browser may do with the answers.

The server holds the user's credentials, and any site that the user visits can send requests to loopback.
"""

import re

from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

# Any port, since a tunnel may bring the page to another.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE | re.ASCII)
_POLICY = (
    "default-src 'none'",
    *(f"{each}-src 'self'" for each in ("script", "style", "img", "connect")),
    *(f"{each} 'none'" for each in ("base-uri", "form-action", "frame-ancestors", "trusted-types")),
    "require-trusted-types-for 'script'",  # With no trusted types, no string can become markup.
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def guarded_application(public_url: str = "") -> web.Application:
    """`public_url` is where browsers reach a proxy that stands in front."""
    public = URL(public_url)
    origin = str(public.origin()) if public_url else ""

    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        # A site that has pointed its own name at loopback still sends that name.
        host = request.headers.get("Host", "")
        if not (
            _LOOPBACK.fullmatch(host) or (origin and re.sub(r":\d+$", "", host.lower()) == public.raw_host)
        ):
            raise web.HTTPForbidden(
                text=f"The dashboard answers only to {origin or '127.0.0.1, localhost and [::1]'}."
            )
        if request.method != "GET":
            raise web.HTTPMethodNotAllowed(request.method, ["GET"], text="The dashboard is read-only.")
        own = f"http://{host}"
        foreign = request.headers.get("Origin", own) not in (own, origin or own)
        foreign |= request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        by_link = request.path == "/" and request.headers.get("Sec-Fetch-Dest") == "document"
        if foreign and not by_link:
            raise web.HTTPForbidden(text="The dashboard answers only its own page.")
        return await handler(request)

    app = web.Application(middlewares=[admit])
    app.on_response_prepare.append(_restrict)
    return app


async def _restrict(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
