"""The viewer's addresses, and the checks that keep every other site and user from them."""

import asyncio
import logging
import re
import secrets
import socket

from aiohttp import web
from aiohttp.typedefs import Handler

from samefacts.errors import SamefactsError
from samefacts.report.rendering import policy_source
from samefacts.viewer.filtering import Filters
from samefacts.viewer.pages import SCRIPT, STYLE, Pages

_OWN_NAMES = ("127.0.0.1", "localhost")
_LONGEST_SEARCH = 200
_NUMBER = "[0-9]{1,9}"
_PAUSE, _REST = 0.002, 0.2  # seconds between stretches of judging, and between looks for more


async def listen(viewer: "Viewer", listener: socket.socket) -> None:
    # An address holds the token and any text that was searched for, so aiohttp logs nothing.
    silent = logging.Logger("samefacts.viewer", logging.CRITICAL + 1)
    runner = web.AppRunner(viewer.application(), access_log=None, logger=silent, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        while True:
            await asyncio.sleep(_PAUSE if viewer.pages.judge_ahead() else _REST)
            viewer.pages.close_if_outdated()
    finally:
        await runner.cleanup()
        viewer.pages.close()


class Viewer:
    """The routes, and the checks that every request must pass."""

    def __init__(self, pages: Pages, token: str) -> None:
        self.pages, self._token, self._ticket = pages, token, ""
        self._headers = {
            "Content-Security-Policy": f"default-src 'none'; style-src {policy_source(STYLE)}; "
            f"script-src {policy_source(SCRIPT)}; img-src data:; base-uri 'none'; form-action 'self'; "
            "frame-ancestors 'none'",
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "no-referrer",
            "Cross-Origin-Resource-Policy": "same-origin",
            "Cache-Control": "no-store",
        }

    def ticket(self) -> str:
        """Return a token that works once, since other users can read a browser's command line."""
        self._ticket = secrets.token_urlsafe(24)
        return self._ticket

    def application(self) -> web.Application:
        application = web.Application(middlewares=[self._guard])
        application.on_response_prepare.append(self._add_headers)
        for path in (
            "/",
            "/{kind:pairs|transcripts}",
            f"/{{kind:pairs|transcripts}}/{{name}}/{{case:{_NUMBER}}}",
        ):
            application.router.add_get(path, self._page)
        return application

    async def _add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(self._headers)

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        # Another site's name can be pointed at this machine. Any port will do, so that it can be forwarded.
        host, _, port = request.headers.get("Host", "").lower().partition(":")
        if host not in _OWN_NAMES or not (port or "0").isdecimal():
            raise web.HTTPForbidden(text=f"The viewer answers only as {' or '.join(_OWN_NAMES)}.")
        given = request.query.get("token", "").encode(errors="replace")
        if self._ticket and secrets.compare_digest(given, self._ticket.encode()):
            self._ticket = ""
            raise web.HTTPSeeOther(self.pages.address("/"))
        if not secrets.compare_digest(given, self._token.encode()):
            raise web.HTTPForbidden(text="Open the whole address that `samefacts view` printed.")
        return await handler(request)

    async def _page(self, request: web.Request) -> web.Response:
        try:
            page = self._draw(request)
        except KeyError:
            raise web.HTTPNotFound(text="This run has nothing at this address.") from None
        except SamefactsError as error:
            raise web.HTTPServiceUnavailable(text=str(error)) from None
        except Exception as error:
            # Its message may quote a case, so it goes to the reader and not to the terminal.
            raise web.HTTPInternalServerError(text=f"samefacts failed with {error!r}.") from None
        return web.Response(
            body=page.encode(errors="backslashreplace"), content_type="text/html", charset="utf-8"
        )

    def _draw(self, request: web.Request) -> str:
        parts, query = request.match_info, request.query
        filters = Filters(
            **{name: query.get(name, "") for name in ("model", "cell", "outcome")},
            group=tuple(dict.fromkeys(filter(None, query.getall("group", [])))),
            text=query.get("text", "").replace("\0", "").strip()[:_LONGEST_SEARCH],
        )
        page, asking = (_number(query.get(name, "0")) for name in ("page", "asking"))
        if "case" in parts:
            return self.pages.entry(parts["kind"], parts["name"], int(parts["case"]), filters, asking)
        return self.pages.listing(parts["kind"], filters, page) if parts else self.pages.overview()


def _number(text: str) -> int:
    if not re.fullmatch(_NUMBER, text):
        raise KeyError(text)
    return int(text)
