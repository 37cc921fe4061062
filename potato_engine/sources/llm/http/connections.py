"""What lies beneath httpx, and what its failures mean."""

import logging
import random
import socket
import ssl
import time
from contextlib import suppress
from functools import partial

import aiohttp
import httpx2

from potato_engine.sources.llm.http.faults import PROXY_REMEDY, FaultError, Kind
from potato_engine.sources.llm.http.servers import Address

CONNECT_SECONDS = 5
_LARGEST_REPLY = 64 << 20
_HEADERS_READ = (b"retry-after", b"x-should-retry", b"x-litellm-response-cost")
_unlogged: set[str] = set()


class Connections(httpx2.AsyncBaseTransport):
    """aiohttp's connections to one address. httpx's own take three times the CPU, and more with hundreds in flight.

    The openai package has such a transport too, but it reports a connection that was lost as one that was never made.
    Only the first can have been paid for.
    """

    def __init__(self, address: Address, timeout: float) -> None:
        self._address, self._url = address, str(httpx2.URL(address.url))
        self._secure = "https:" in f"{address.name} {address.proxy}"
        self._patience = min(CONNECT_SECONDS, 0.9 * timeout)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=httpx2.create_ssl_context() if self._secure else True),
            timeout=aiohttp.ClientTimeout(connect=0.9 * timeout, sock_connect=self._patience),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def aclose(self) -> None:
        await self._session.close()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        chunks, size = [], 0
        try:
            async with await self._open(request) as response:
                while size <= _LARGEST_REPLY and (chunk := await response.content.readany()):
                    chunks.append(chunk)
                    size += len(chunk)
        except aiohttp.ClientHttpProxyError as error:
            raise httpx2.ProxyError(f"it said {error.status}") from None
        except aiohttp.ClientConnectorError as error:
            raise httpx2.ConnectError("") from error.__cause__ or error.os_error
        except aiohttp.ConnectionTimeoutError:
            raise httpx2.ConnectTimeout("") from None
        except aiohttp.InvalidURL:
            raise httpx2.ConnectError("") from OSError("the address is not valid")
        except (aiohttp.ClientError, OSError) as error:
            raise httpx2.ReadError("") from error
        # The body is decoded already, and httpx is slow to search headers, so it gets only those that are read.
        headers = [each for each in response.raw_headers if each[0].lower().startswith(_HEADERS_READ)]
        return httpx2.Response(response.status, headers=headers, stream=httpx2.ByteStream(b"".join(chunks)))

    async def _open(self, request: httpx2.Request) -> aiohttp.ClientResponse:
        send = partial(
            self._session.request,
            request.method,
            self._url,
            data=request.read(),
            headers=request.headers.multi_items(),
            proxy=self._address.proxy,
            allow_redirects=False,
        )
        # A full listen queue drops a connection attempt, and TCP then tries all such again together, after whole
        # seconds. On loopback a connection is made at once or not at all, so it is tried again sooner, out of step.
        if self._address.loopback and not self._secure:
            deadline = time.monotonic() + self._patience
            while time.monotonic() < deadline:
                with suppress(aiohttp.ConnectionTimeoutError):
                    return await send(timeout=aiohttp.ClientTimeout(sock_connect=random.uniform(0.1, 0.3)))
        return await send()


def fault_of(error: BaseException, address: Address, timeout: float) -> FaultError:
    """The meaning of a request that got no reply. The libraries' own messages may quote a secret in a URL."""
    cause = error
    while not isinstance(cause, OSError) and (deeper := cause.__cause__ or cause.__context__):
        cause = deeper
    if isinstance(error, TimeoutError | httpx2.ReadTimeout | httpx2.WriteTimeout):
        remedy = "Check the server or raise the source's timeout, then repeat the command"
        return FaultError(Kind.TIMEOUT, "timeout", f"no reply in {timeout:g} s", remedy, billed=True)
    if not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        return FaultError(Kind.PASSING, "connection lost", type(cause).__name__, billed=True)
    said = (isinstance(cause, OSError) and cause.strerror) or str(cause) or "timed out"
    said = "connection refused" if isinstance(cause, ConnectionRefusedError) else said
    if isinstance(cause, ssl.SSLCertVerificationError):
        reason = "its certificate is not trusted"
        remedy = "Add its authority to the system's certificates, or name a file of them in SSL_CERT_FILE"
    elif isinstance(cause, ssl.SSLError):
        reason, remedy = "no secure connection", "If the server has no TLS, begin base_url with http://"
    elif address.proxy:
        reason, remedy = "cannot connect through the proxy", PROXY_REMEDY
    elif isinstance(cause, socket.gaierror):
        reason, remedy = "cannot find the host", "Check base_url and the network, then repeat the command"
    else:
        reason, remedy = "cannot connect", "Start the server or correct base_url, then repeat the command"
    return FaultError(Kind.UNREACHABLE, reason, said, remedy)


def hide_from_log(address: Address) -> None:
    """Keep an address that holds a key, as a gateway's does, out of httpx's log."""
    if address.query or any(secret in address.root for secret in address.secrets):
        _unlogged.add(httpx2.URL(address.name).host)
        logging.getLogger("httpx2").addFilter(_is_safe)


def _is_safe(record: logging.LogRecord) -> bool:
    return not any(isinstance(each, httpx2.URL) and each.host in _unlogged for each in record.args or ())
