"""The HTTP connection to one endpoint. Every request to a hosted model goes through here."""

from collections.abc import Mapping
from importlib.metadata import version
from io import BytesIO
from typing import NamedTuple
from urllib.parse import parse_qsl

import aiohttp
import httpx2
from httpx2._utils import URLPattern, get_environment_proxies
from pydantic_core import to_json

from samefacts.models.endpoint import Endpoint, is_http_url

_JSON = "application/json"
# Servers drop idle connections after about this long, and a call on a dropped one fails.
_IDLE_SECONDS = 5
# A gateway's headers can pass aiohttp's own limits, which would lose a reply that has been paid for.
_LONGEST_HEADER = 100_000
_MOST_HEADERS = 1000


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    content: bytes

    @property
    def text(self) -> str:
        return self.content.decode(errors="replace")  # JSON is UTF-8, whatever a header says


class Connection:
    """Adds the endpoint's headers and query. It follows no redirect, and has no time limit and no retries.

    It keeps no cookie, by which a server could carry one case over into the next.

    Args:
        headers: What the provider's API needs. The endpoint's own headers replace these.
    """

    def __init__(self, endpoint: Endpoint, headers: Mapping[str, str]) -> None:
        # Given with each request, since a session's own headers would also go to the proxy.
        self._headers = {"user-agent": f"samefacts/{version('samefacts')}", **headers, **endpoint.headers}
        self._query = parse_qsl(endpoint.query, keep_blank_values=True)
        self._proxy = _proxy_for(endpoint)
        self._tls = endpoint.tls or httpx2.create_ssl_context()
        self._session: aiohttp.ClientSession | None = None

    async def post(self, url: str, body: object) -> Response:
        return await self._request("POST", url, aiohttp.BytesPayload(to_json(body), content_type=_JSON))

    async def upload(self, url: str, name: str, content: bytes, **fields: str) -> Response:
        form = aiohttp.FormData(fields)
        form.add_field("file", BytesIO(content), filename=name, content_type="application/octet-stream")
        return await self._request("POST", url, form)

    async def get(self, url: str, *, accept: str = _JSON, **query: str) -> Response:
        return await self._request("GET", url, None, accept, **query)

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _request(
        self, method: str, url: str, data: object, accept: str = _JSON, **query: str
    ) -> Response:
        if self._session is None:  # it belongs to the event loop that makes it
            pool = aiohttp.TCPConnector(ssl=self._tls, limit=0, keepalive_timeout=_IDLE_SECONDS)
            self._session = aiohttp.ClientSession(
                connector=pool,
                timeout=aiohttp.ClientTimeout(),
                cookie_jar=aiohttp.DummyCookieJar(),
                max_field_size=_LONGEST_HEADER,
                max_line_size=_LONGEST_HEADER,
                max_headers=_MOST_HEADERS,
            )
        async with self._session.request(
            method,
            url,
            data=data,
            params=[*query.items(), *self._query],
            headers={"accept": accept, **self._headers},
            proxy=self._proxy,
            allow_redirects=False,
        ) as response:
            return Response(response.status, response.headers, await response.read())


def _proxy_for(endpoint: Endpoint) -> str | None:
    """Return the entry's proxy, else the environment's.

    The providers' SDKs read the environment through httpx2, so its reading is the one that users rely on.
    aiohttp's ignores ALL_PROXY and networks in NO_PROXY, and would send a login from `.netrc`.
    """
    proxy = endpoint.proxy
    if proxy is None:
        routes = {URLPattern(pattern): url for pattern, url in get_environment_proxies().items()}
        proxy = next(
            (routes[each] for each in sorted(routes) if each.matches(httpx2.URL(endpoint.url))), None
        )
    if proxy and not is_http_url(proxy):  # aiohttp would speak HTTP to a SOCKS proxy
        raise ValueError("the proxy's address must be an http:// or https:// one")
    return proxy
