"""One session with a server, which outlives its connections.

asyncua's own reconnection and publishing stay off: they can report a connection whose items are gone.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence, Sized
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from asyncua import ua
from asyncua.client.client import Client
from asyncua.common.utils import Buffer
from asyncua.ua.status_codes import StatusCodes
from asyncua.ua.ua_binary import struct_from_binary
from asyncua.ua.uaerrors._base import UaStatusCodeError
from cryptography import x509

from monitor.certificates import expiry, thumbprint
from monitor.config.connections import OpcUaSource
from monitor.ingest.opcua.identity import Identity, alternative_names, own_identity, read_identity
from monitor.ingest.opcua.trust import MODES, check_server, choose

REQUEST_SECONDS = 10
SESSION_SECONDS = 60  # a server allows few sessions, so one that we could not close must lapse soon
_RENEW_AT = 0.75  # of the life of a channel's keys
MAX_MESSAGE_BYTES = 64 * 2**20
_CLOSE_SECONDS = 2
CHUNK = 500
_TOO_MUCH = {
    StatusCodes.BadTooManyOperations,
    StatusCodes.BadRequestTooLarge,
    StatusCodes.BadResponseTooLarge,
    StatusCodes.BadEncodingLimitsExceeded,
}
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_Answers = TypeVar("_Answers", bound=Sized)


class Session:
    """`async with session.connected() as client` gives an asyncua client that is secured and logged in.

    If the block fails, the session is left on the server, and the next one takes it up again.
    Otherwise, or if it is cancelled, the session is closed.
    """

    def __init__(self, link: OpcUaSource, state_dir: Path) -> None:
        self.resumed = False
        self.certificates: dict[str, int] = {}  # when each expires, by role
        self._link, self._folder = link, state_dir / "pki"
        self._client: Client | None = None  # it holds the session's token
        self._chances = 0
        self._chunk = CHUNK

    @property
    def client(self) -> Client:
        assert self._client is not None
        return self._client

    @contextlib.asynccontextmanager
    async def connected(self) -> AsyncIterator[Client]:
        client = await self._connect()
        renewal = asyncio.create_task(_renew(client))
        failed = False
        try:
            yield client
        except Exception:
            failed = True
            raise
        finally:
            renewal.cancel()
            if failed:
                _hang_up(client)
            else:
                self._client = None
                await _close(client)

    async def endpoints(self) -> list[ua.EndpointDescription]:
        """What the server offers. It tells anyone, with no session."""
        return await self._new_client().connect_and_get_server_endpoints()

    async def send(self, request: Any, seconds: float | None = None) -> Buffer:
        """The response, not yet decoded."""
        if (protocol := self.client.uaclient.protocol) is None:
            raise ConnectionError("the connection was lost")
        return await protocol.send_request(request, seconds)

    async def request(self, request: Any, answer: type[_Result]) -> _Result:
        response: Any = struct_from_binary(answer, await self.send(request))
        response.ResponseHeader.ServiceResult.check()
        return response  # type: ignore[no-any-return]

    async def in_chunks(
        self, items: Sequence[_Item], call: Callable[[list[_Item]], Awaitable[Sequence[_Result]]]
    ) -> list[_Result]:
        """A result for each item."""
        return [result for answers in await self.by_chunk(items, call) for result in answers]

    async def by_chunk(
        self, items: Sequence[_Item], call: Callable[[list[_Item]], Awaitable[_Answers]]
    ) -> list[_Answers]:
        """Servers have limits that they do not state, so trial finds the size of a call."""
        results, done = [], 0
        while chunk := list(items[done : done + self._chunk]):
            try:
                answers = await call(chunk)
            except UaStatusCodeError as error:
                if error.code not in _TOO_MUCH or len(chunk) == 1:
                    raise
                self._chunk = len(chunk) // 2
                continue
            if len(answers or ()) != len(chunk):
                raise ConnectionError("the server did not answer for every node")
            results.append(answers)
            done += len(chunk)
        return results

    async def _connect(self) -> Client:
        client, identity = await self._prepare()
        old, shown = self._client, client.security_policy.peer_certificate
        if old is not None and (not shown or shown == old.security_policy.peer_certificate):
            self.resumed = await self._resume(old)
            if self.resumed:
                return old
        self._client, self.resumed = None, False
        try:
            await client.connect_socket()
            await client.send_hello()
            await _introduce(client, identity)
            await self._log_in(client)
        except BaseException:
            await _close(client)
            raise
        self._client, self._chunk = client, CHUNK
        return client

    async def _resume(self, client: Client) -> bool:
        try:
            await client.connect_sessionless()
            self._chances -= 1
            await self._log_in(client)
        except BaseException as error:
            _hang_up(client)
            # A lost link says nothing of the session, but some servers hang up on a forgotten one.
            if not isinstance(error, Exception) or (isinstance(error, OSError) and self._chances > 0):
                raise
            return False
        return True

    async def _log_in(self, client: Client) -> None:
        link = self._link
        password = link.password.text() if link.password else None
        try:
            await client.activate_session(link.username, password, client.user_certificate)
        except UaStatusCodeError as error:
            raise RefusedError(f"the server refused the log-in: {error}") from None
        self._chances = 2

    def _new_client(self) -> Client:
        url = urlsplit(self._link.url)
        url = url if url.port else url._replace(netloc=f"{url.netloc}:4840")
        client = Client(url.geturl(), timeout=REQUEST_SECONDS)
        client.name = client.description = "mainswatch"
        client.application_uri = client.product_uri = "urn:mainswatch"
        client.session_timeout = SESSION_SECONDS * 1000
        client.max_messagesize = MAX_MESSAGE_BYTES
        return client

    async def _prepare(self) -> tuple[Client, Identity | None]:
        link, client = self._link, self._new_client()
        if link.security == "none":
            return client, None
        self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # `init` comes before the daemon
        if link.certificate and link.key:
            identity = await asyncio.to_thread(read_identity, link.certificate, link.key.path())
        else:
            identity = await asyncio.to_thread(own_identity, self._folder)
        self.certificates["client"] = expiry(identity.der)
        uris = alternative_names(identity.certificate, x509.UniformResourceIdentifier)
        client.application_uri = uris[0] if uris else client.application_uri
        if link.user_certificate and link.user_key:
            user = await asyncio.to_thread(read_identity, link.user_certificate, link.user_key.path())
            client.user_certificate, client.user_private_key = user.certificate, user.key
            self.certificates["user"] = expiry(user.der)

        policy, shown = choose(await self.endpoints(), link.security)
        if authority := check_server(shown, link, self._folder):
            self.certificates["authority"] = expiry(authority)
        self.certificates["server"] = expiry(shown)
        client.security_policy = policy(shown, identity.certificate, identity.key, MODES[link.security])
        client.uaclient.set_security(client.security_policy)
        return client, identity


class RefusedError(Exception):
    """The server answered, and said no."""


async def _introduce(client: Client, identity: Identity | None) -> None:
    try:
        await client.open_secure_channel()
        await client.create_session()
    except (UaStatusCodeError, ConnectionError, AssertionError) as error:
        # Servers may hang up on a certificate that they do not trust, and need give no reason.
        # asyncua fails an assertion where one answers with a fault.
        about_trust = not isinstance(error, UaStatusCodeError) or any(
            word in str(error) for word in ("BadCertificate", "BadSecurityChecksFailed")
        )
        if identity is None or not about_trust:
            raise
        raise RefusedError(
            f"the server refused our certificate ({str(error) or 'no reason given'}): "
            f"have it trust {identity.path}, "
            f"whose thumbprint is {thumbprint(identity.der)}"
        ) from None


async def _renew(client: Client) -> None:
    """If this fails the channel lapses, which the next request finds out."""
    with contextlib.suppress(Exception):
        while True:
            await asyncio.sleep(_RENEW_AT * client.secure_channel_timeout / 1000)
            await client.open_secure_channel(renew=True)
            client.uaclient.revolve_security_token()


async def _close(client: Client) -> None:
    try:
        with contextlib.suppress(Exception):
            async with asyncio.timeout(_CLOSE_SECONDS):
                await client.disconnect()
    finally:
        _hang_up(client)


def _hang_up(client: Client) -> None:
    """At once: a dead link that closed later would mark the client's next connection as lost."""
    if (protocol := client.uaclient.protocol) and protocol.transport:
        protocol.transport.abort()
    client.disconnect_socket()
