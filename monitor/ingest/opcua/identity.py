"""The certificate and key that we show to a server."""

import os
import socket
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from monitor.certificates import read_certificates

_LIFE = timedelta(days=3653)


@dataclass(frozen=True, slots=True)
class Identity:
    path: Path  # of the certificate
    der: bytes
    key: rsa.RSAPrivateKey

    @property
    def certificate(self) -> x509.Certificate:
        return x509.load_der_x509_certificate(self.der)


def alternative_names(certificate: x509.Certificate, *kinds: type[x509.GeneralName]) -> list[str]:
    lists = (
        each.value for each in certificate.extensions if isinstance(each.value, x509.SubjectAlternativeName)
    )
    return [str(name.value) for names in lists for name in names if isinstance(name, kinds)]


def read_identity(certificate: Path, key_path: Path) -> Identity:
    content = key_path.read_bytes()
    load = (
        serialization.load_pem_private_key if b"-----BEGIN" in content else serialization.load_der_private_key
    )
    try:
        key = load(content, None)
    except (ValueError, TypeError):
        key = None
    if not isinstance(key, rsa.RSAPrivateKey):
        raise OSError(f"{key_path} is not a usable key: give an RSA key in PEM or DER, with no passphrase")
    identity = Identity(certificate, read_certificates(certificate)[0], key)
    if identity.certificate.public_key() != key.public_key():
        raise OSError(f"{key_path} is not the key of {certificate}: give the two that belong together")
    return identity


def own_identity(folder: Path) -> Identity:
    """Made once, since a person has to tell each server to trust it."""
    private, public = folder / "client-key.pem", folder / "client.der"
    if not private.exists():
        folder.mkdir(parents=True, exist_ok=True)
        # One file holds both, and appears whole, so neither a crash nor a second source can mismatch them.
        with tempfile.NamedTemporaryFile(dir=folder) as draft, suppress(FileExistsError):
            draft.write(_generate())
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, private)
    identity = read_identity(private, private)
    if not public.exists() or public.read_bytes() != identity.der:
        public.write_bytes(identity.der)
    return Identity(public, identity.der, identity.key)


def _generate() -> bytes:
    key, host, today = rsa.generate_private_key(65537, 2048), socket.gethostname(), datetime.now(UTC)
    name = x509.Name(
        [
            x509.NameAttribute(NameOID.COMMON_NAME, f"mainswatch@{host}"[:64]),
            x509.NameAttribute(NameOID.ORGANIZATION_NAME, "mainswatch"),
        ]
    )
    public = key.public_key()
    # A server's clock may be behind ours.
    builder = x509.CertificateBuilder(
        name, name, public, x509.random_serial_number(), today - timedelta(days=2), today + _LIFE
    )
    for extension in (
        x509.SubjectAlternativeName(
            [x509.UniformResourceIdentifier(f"urn:{host}:mainswatch"), x509.DNSName(host)]
        ),
        x509.BasicConstraints(ca=False, path_length=None),
        # As OPC UA asks of one that is self-signed.
        x509.KeyUsage(True, True, True, True, False, True, False, False, False),
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]),
        x509.SubjectKeyIdentifier.from_public_key(public),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(public),
    ):
        builder = builder.add_extension(extension, critical=False)
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return builder.sign(key, hashes.SHA256()).public_bytes(pem) + secret
