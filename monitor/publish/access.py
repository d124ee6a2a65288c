"""Who may read and who may act: TLS, the password, the token, and the checks on browsers' requests."""

import contextlib
import hmac
import ipaddress
import socket
import ssl
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, Self
from urllib.parse import urlsplit

from aiohttp import BasicAuth, web
from aiohttp.typedefs import Handler

from monitor.certificates import expiry, read_certificates
from monitor.config.schema import Http, ServerTls
from monitor.domain.errors import ConfigError

_PROBES = ("/healthz", "/readyz")


@dataclass(frozen=True, slots=True, repr=False)
class Access:
    """With no token, nobody may act."""

    token: str = ""
    password: str = ""
    hosts: frozenset[str] = frozenset()  # the config's, under which a proxy may serve the page
    own: frozenset[str] = frozenset({"localhost"})
    tls: ssl.SSLContext | None = None
    expires: int | None = None  # the certificate

    @classmethod
    def of(cls, http: Http, token: str, config: Path) -> Self:
        hosts = frozenset([*map(_plain, http.hosts), *([_name(http.url)] if http.url else [])])
        own = frozenset(map(_plain, ("localhost", http.host, socket.gethostname())))
        try:
            password = http.password.text() if http.password else ""
            if http.tls is None:
                return cls(token, password, hosts, own)
            expires = expiry(read_certificates(http.tls.certificate)[0])
            return cls(token, password, hosts, own, _context(http.tls), expires)
        except OSError as error:
            raise ConfigError(f"`http`: {error}", config) from None


class Gate:
    """A reload replaces `access`."""

    def __init__(self, access: Access, refused: Counter[str]) -> None:
        self.access, self._refused = access, refused
        self.tls = access.tls
        if self.tls:  # called at every handshake, so a renewed certificate needs no new listener
            self.tls.sni_callback = lambda link, *_: setattr(link, "context", self.access.tls)

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        refusal = self._refusal(request)
        return await handler(request) if refusal is None else refusal

    def _refusal(self, request: web.Request) -> web.Response | None:
        access, host = self.access, request.headers.get("Host", "")
        # A page that rebinds its own name to us can neither pass TLS nor know the password.
        if host and not (access.tls or access.password or self._is_ours(_name(f"//{host}"))):
            return self._refuse("host", 421, "this is not a name of the monitor: add it to `http.hosts`")
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        has_token = scheme.lower() == "bearer" and _same(given.strip(), access.token)
        if request.method in ("GET", "HEAD"):
            if not access.password or has_token or request.path in _PROBES or self._has_password(request):
                return None
            challenge = 'Basic realm="mainswatch", charset="UTF-8"'
            return self._refuse("password", 401, "give the password, with any user name", challenge)
        origin = request.headers.get("Origin")
        if origin is not None and origin.partition("://")[2] != host and _name(origin) not in access.hosts:
            return self._refuse("origin", 403, "a page from another site may not act on events")
        if not has_token:
            wrong = scheme.lower() == "bearer" and given.strip()
            cause = "that token is wrong: give the one that" if wrong else "this needs the token, which"
            problem = f"{cause} `mainswatch events CONFIG token` prints"
            return self._refuse("token", 401, problem, "Bearer")
        return None

    def _is_ours(self, name: str) -> bool:
        with contextlib.suppress(ValueError):
            ipaddress.ip_address(name)
            return True
        return name in self.access.own | self.access.hosts

    def _has_password(self, request: web.Request) -> bool:
        try:
            given = BasicAuth.decode(request.headers.get("Authorization", ""), "utf-8")
        except ValueError:
            return False
        return _same(given.password, self.access.password)

    def _refuse(self, reason: str, status: int, problem: str, challenge: str = "") -> web.Response:
        self._refused[reason] += 1
        headers = {"WWW-Authenticate": challenge} if challenge else {}
        return web.json_response({"problem": problem}, status=status, headers=headers)


def _context(tls: ServerTls) -> ssl.SSLContext:
    key = tls.key.path()

    def never_prompt() -> NoReturn:
        raise OSError(f"{key} has a pass phrase: give a copy without one")

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    key.read_bytes()  # unlike ssl's, this error names the file
    try:
        context.load_cert_chain(tls.certificate, key, never_prompt)
    except ssl.SSLError:
        raise OSError(f"{tls.certificate} and {key} are not a certificate and its key, both in PEM") from None
    return context


def _same(given: str, secret: str) -> bool:
    return bool(secret) and hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def _name(url: str) -> str:
    try:
        return _plain(urlsplit(url).hostname or "")
    except ValueError:
        return ""


def _plain(name: str) -> str:
    return name.lower().removesuffix(".")
