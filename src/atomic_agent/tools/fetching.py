"""Downloading what a model named, without being led into the user's own network."""

import asyncio
import contextlib
import ipaddress
import socket
from collections.abc import Awaitable, Callable
from email.message import Message
from typing import Self
from urllib.parse import urlencode, urljoin, urlsplit, urlunsplit
from urllib.request import getproxies, proxy_bypass

import msgspec
import pyqwest
from msgspec import Struct

from atomic_agent.core.errors import ToolError
from atomic_agent.core.extras import needs
from atomic_agent.core.text import line
from atomic_agent.tools import documents

SIZE_LIMIT = 20 << 20
TIMEOUT = 60
MOST_REDIRECTS = 10
MOST_RESULTS = 8
HOST_MARKS = "abcdefghijklmnopqrstuvwxyz0123456789.-_:"
NEAR_NAMES = (".localhost", ".local", ".internal", ".lan", ".home.arpa")
HEADERS = {
    "user-agent": "Mozilla/5.0 (compatible; atomic-agent)",
    "accept": "text/markdown, text/html;q=0.9, */*;q=0.8",
}
# IPv6 addresses that stand for the IPv4 address in their last four bytes.
TUNNELS = tuple(map(ipaddress.ip_network, ("::/96", "::ffff:0:0/96", "64:ff9b::/96")))


def private(ip: str) -> bool:
    address = ipaddress.ip_address(ip)
    if isinstance(address, ipaddress.IPv6Address):
        if any(address in network for network in TUNNELS):
            address = ipaddress.IPv4Address(address.packed[-4:])
        elif address.is_site_local:
            return True
        else:
            address = address.sixtofour or address
    return not address.is_global or address.is_multicast


class Address(Struct, frozen=True):
    url: str
    host: str
    port: int

    @classmethod
    def of(cls, url: str, base: str = "") -> Self:
        """Written out again from its parts, so that no other parser can find another host in it."""
        try:
            url = urljoin(base, url.strip())
            parts = urlsplit(url if "://" in url else f"https://{url}")
            host = (parts.hostname or "").encode("idna").decode().lower()
            if parts.scheme not in ("http", "https") or not host or host.strip(HOST_MARKS):
                raise ValueError("it needs http or https, and a host")
            if parts.username is not None:
                raise ValueError("it may hold no user name or password")
            with contextlib.suppress(OSError):  # 0x7f.1 and the like
                host = socket.inet_ntoa(socket.inet_aton(host.rstrip(".")))
            netloc = (f"[{host}]" if ":" in host else host) + f":{parts.port}" * bool(parts.port)
            whole = urlunsplit((parts.scheme, netloc, parts.path or "/", parts.query, ""))
            return cls(whole, host, parts.port or (443 if parts.scheme == "https" else 80))
        except ValueError as error:
            raise ToolError(f"{line(url)} cannot be fetched: {error}.") from None

    @property
    def near(self) -> bool:
        """Whether its name alone shows that it is on the user's own network."""
        try:
            return private(self.host)
        except ValueError:
            name = self.host.rstrip(".")
            return "." not in name or name.endswith(NEAR_NAMES)


class Response(Struct, frozen=True):
    status: int
    headers: pyqwest.Headers
    body: bytes


async def fetch(address: Address, approve: Callable[[str], Awaitable[None]]) -> str:
    """The text at an address that the gate has judged by its name.

    `approve` is awaited for each further server that turns out to be on the user's network.
    """
    approved = {(address.host, address.port)} if address.near else set()
    for _ in range(MOST_REDIRECTS + 1):
        ips = await resolve(address)
        near = address.near or any(map(private, ips))
        if near and (address.host, address.port) not in approved:
            await approve(address.url)
            approved.add((address.host, address.port))
        response = await get(address, ips, near)
        if response.status in (301, 302, 303, 307, 308) and "location" in response.headers:
            address = Address.of(response.headers["location"], address.url)
        elif response.status >= 300:
            # An API says what is wrong; an error page says only that something is.
            plain = "html" not in response.headers.get("content-type", "html")
            reason = line(response.body[:1000].decode(errors="replace"), 300) * plain
            raise ToolError(f"{address.url} answered HTTP {response.status}. {reason}".strip())
        else:
            return await asyncio.to_thread(_readable, address.url, response)
    raise ToolError(f"It redirected more than {MOST_REDIRECTS} times.")


async def resolve(address: Address) -> list[str]:
    try:
        loop = asyncio.get_running_loop()
        found = await loop.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
    except OSError:
        # Behind a proxy, it may be that only the proxy can look names up.
        if urlsplit(address.url).scheme in getproxies() and not proxy_bypass(address.host):
            return []
        raise ToolError(f"{address.host} was not found.") from None
    return list(dict.fromkeys(str(it[4][0]).partition("%")[0] for it in found))


async def get(address: Address, ips: list[str], direct: bool) -> Response:
    """One request, to the very addresses that were judged: a second look-up could differ."""
    nowhere = pyqwest.Proxy(address.url, no_proxy=address.host)  # which switches off the system's
    try:
        async with (
            asyncio.timeout(TIMEOUT),
            pyqwest.HTTPTransport(
                tls_include_system_certs=address.url.startswith("https:"),
                proxy=nowhere if direct else None,
                dns_overrides={address.host: ips} if ips else None,
                use_system_dns=True,
                follow_redirects=False,
                enable_otel=False,
            ) as transport,
        ):
            request = pyqwest.Request("GET", address.url, pyqwest.Headers(HEADERS.items()))
            async with await transport.execute(request) as response:
                body = bytearray()
                async for piece in response.content:
                    body += piece
                    if len(body) > SIZE_LIMIT:
                        raise ToolError(f"{address.url} is over {SIZE_LIMIT >> 20} MiB.")
                return Response(response.status, response.headers, bytes(body))
    except TimeoutError:
        raise ToolError(f"{address.url} took over {TIMEOUT} s.") from None
    except (OSError, pyqwest.ReadError, pyqwest.WriteError, pyqwest.RemoteProtocolError) as error:
        raise ToolError(f"{address.url} could not be read: {line(str(error), 300)}") from None


def _readable(url: str, response: Response) -> str:
    header, body = Message(), response.body
    header["content-type"] = response.headers.get("content-type", "")
    if documents.is_document(body):
        return documents.document_text(body, url)
    charset = header.get_content_charset()
    if "html" in header.get_content_type():
        with needs("web"):
            from atomic_agent.tools.markup import page_text

        return page_text(body, charset, url) or "[It has no text without its JavaScript.]"
    try:
        text = body.decode(charset or "utf-8", errors="replace")
    except LookupError:  # the server has misspelt it
        text = body.decode(errors="replace")
    if "\0" in text[:8000]:
        raise ToolError(f"{url} is {header.get_content_type()}, which is not text.")
    return text.removeprefix("\ufeff")


class Hit(Struct):
    url: str
    title: str = ""
    content: str | None = None


class Hits(Struct):
    results: list[Hit]


async def search(query: str, server: str | None) -> str:
    """Results from the user's SearXNG server, or else from public engines."""
    hits = await (_searxng(query, server) if server else asyncio.to_thread(_engines, query))
    shown = (
        f"{line(it.title)}\n{it.url}\n{line(it.content or '', 300)}" for it in hits[:MOST_RESULTS]
    )
    return "\n\n".join(shown) or "No results."


async def _searxng(query: str, server: str) -> list[Hit]:
    base = server.rstrip("/").removesuffix("/search")
    address = Address.of(f"{base}/search?{urlencode({'q': query, 'format': 'json'})}")
    response = await get(address, [], address.near)
    try:
        return msgspec.json.decode(response.body, type=Hits).results
    except msgspec.MsgspecError:
        raise ToolError(
            f"{server} answered HTTP {response.status} without results. "
            "Check web.search_url, and that the server allows the json format."
        ) from None


def _engines(query: str) -> list[Hit]:
    with needs("web"):
        from ddgs import DDGS
        from ddgs.exceptions import DDGSException

    try:
        found = DDGS(timeout=15).text(query, max_results=MOST_RESULTS)
    except DDGSException as error:
        raise ToolError(
            f"The search engines gave nothing ({line(str(error), 200)}). They may be throttling; "
            "the user can set web.search_url to a SearXNG server."
        ) from None
    return [Hit(it.get("href", ""), it.get("title", ""), it.get("body")) for it in found]
