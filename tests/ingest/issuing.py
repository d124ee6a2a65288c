"""Certificates for tests."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


class Issued:
    """NAME.pem and NAME.key, signed by `issuer` or by itself."""

    def __init__(self, folder, name, issuer=None, host="127.0.0.1", days=30, authority=False):
        self.private = rsa.generate_private_key(65537, 2048)
        self.subject = x509.Name.from_rfc4514_string(f"CN={name}")
        issuer, today, public = (
            issuer or self,
            datetime.now(UTC).replace(microsecond=0),
            self.private.public_key(),
        )
        ends = today + timedelta(days=days)
        builder = x509.CertificateBuilder(
            issuer.subject, self.subject, public, x509.random_serial_number(), today - timedelta(days=9), ends
        )
        for extension in (
            x509.SubjectAlternativeName(
                [x509.UniformResourceIdentifier("urn:test"), x509.IPAddress(ip_address(host))]
            ),
            x509.BasicConstraints(authority, None),
            x509.KeyUsage(True, True, True, True, False, issuer is self, False, False, False),
            x509.SubjectKeyIdentifier.from_public_key(public),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer.private.public_key()),
        ):
            builder = builder.add_extension(extension, False)
        signed = builder.sign(issuer.private, hashes.SHA256())
        self.der, self.expiry = signed.public_bytes(Encoding.DER), int(ends.timestamp()) * 10**6
        self.certificate, self.key = folder / f"{name}.pem", folder / f"{name}.key"
        self.certificate.write_bytes(signed.public_bytes(Encoding.PEM))
        self.key.write_bytes(self.private.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
