"""X.509 certificates, passed around in DER."""

import hashlib
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from monitor.domain.times import to_instant


def read_certificates(path: Path) -> list[bytes]:
    """All those of a PEM file, or the one of a DER file."""
    content = path.read_bytes()
    try:
        if b"-----BEGIN" in content:
            found = x509.load_pem_x509_certificates(content)
        else:
            found = [x509.load_der_x509_certificate(content)]
    except ValueError:
        raise OSError(f"{path} holds no certificate: give one in PEM or DER") from None
    return [certificate.public_bytes(Encoding.DER) for certificate in found]


def expiry(certificate: bytes) -> int:
    return to_instant(x509.load_der_x509_certificate(certificate).not_valid_after_utc)


def thumbprint(certificate: bytes) -> str:
    """The name that OPC UA servers list a certificate by. Trust never rests on it here."""
    return hashlib.sha1(certificate, usedforsecurity=False).hexdigest()
