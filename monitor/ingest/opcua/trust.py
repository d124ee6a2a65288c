"""Which of a server's endpoints we use, and whether its certificate is the one that we expect."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from asyncua import ua
from asyncua.crypto import security_policies
from cryptography import x509
from cryptography.exceptions import InvalidSignature

from monitor.certificates import read_certificates, thumbprint
from monitor.config.connections import OpcUaSource
from monitor.ingest.opcua.identity import alternative_names

MODES = {"sign": ua.MessageSecurityMode.Sign, "sign_and_encrypt": ua.MessageSecurityMode.SignAndEncrypt}
_POLICIES = (  # best first; those that rest on SHA-1 are left out
    security_policies.SecurityPolicyAes256Sha256RsaPss,
    security_policies.SecurityPolicyBasic256Sha256,
    security_policies.SecurityPolicyAes128Sha256RsaOaep,
)
_MOST_KEPT = 20


class UntrustedError(ConnectionError):
    """`copy` holds the certificate that the server showed, and is named after its thumbprint."""

    def __init__(self, trust: Path | None, copy: Path) -> None:
        self.copy = copy
        self.cause = f"the server's certificate is not {f'the one in {trust}' if trust else 'trusted yet'}"
        super().__init__(
            f"{self.cause}: if the server's own thumbprint is {copy.stem}, copy {copy} beside the config "
            "and name it in the source's `trust`"
        )


def choose(endpoints: Sequence[ua.EndpointDescription], security: str) -> tuple[Any, bytes]:
    """A policy's class, and the server's certificate. It never settles for a weaker mode."""
    for policy in _POLICIES:
        for endpoint in endpoints:
            if (endpoint.SecurityMode, endpoint.SecurityPolicyUri) == (MODES[security], policy.URI):
                chain = endpoint.ServerCertificate or b""
                return policy, chain[: 4 + int.from_bytes(chain[2:4])]
    offers = {
        f"{e.SecurityMode.name.rstrip('_')} ({str(e.SecurityPolicyUri).rpartition('#')[2]})"
        for e in endpoints
    }
    raise ConnectionError(
        f"the server offers only {', '.join(sorted(offers))}: enable {MODES[security].name} with "
        "Basic256Sha256 there, or accept an open link with `security: none`"
    )


def check_server(shown: bytes, link: OpcUaSource, folder: Path) -> bytes | None:
    """Returns the authority that vouches for it, or None if it is pinned. Raises if it is neither."""
    trusted = read_certificates(link.trust) if link.trust else []
    if shown in trusted:
        return None
    certificate = x509.load_der_x509_certificate(shown)
    for der in trusted:
        authority = x509.load_der_x509_certificate(der)
        if _issued(certificate, authority):
            _check_issued(certificate, authority, urlsplit(link.url).hostname or "")
            return der
    copy = folder / "untrusted" / f"{thumbprint(shown)}.der"
    copy.parent.mkdir(parents=True, exist_ok=True)
    if not copy.exists():
        for old in sorted(copy.parent.iterdir(), key=lambda path: path.stat().st_mtime)[:-_MOST_KEPT]:
            old.unlink()
        copy.write_bytes(shown)
    raise UntrustedError(link.trust, copy)


def _issued(certificate: x509.Certificate, authority: x509.Certificate) -> bool:
    with suppress(ValueError, TypeError, InvalidSignature, x509.ExtensionNotFound):
        certificate.verify_directly_issued_by(authority)
        return authority.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
    return False


def _check_issued(certificate: x509.Certificate, authority: x509.Certificate, host: str) -> None:
    """An authority signs for many servers, so the certificate must be current and name this one."""
    for whose, each in (("server's", certificate), ("authority's", authority)):
        first, last = each.not_valid_before_utc, each.not_valid_after_utc
        if not first <= datetime.now(UTC) <= last:
            raise ConnectionError(
                f"the {whose} certificate is valid only from {first:%F} to {last:%F}: renew it"
            )
    hosts = alternative_names(certificate, x509.DNSName, x509.IPAddress)
    if host not in map(str.lower, hosts):
        raise ConnectionError(
            f"the server's certificate is for {', '.join(hosts) or 'no host'}, not {host}: "
            "use such a name in the URL, or name the certificate itself in `trust`"
        )
