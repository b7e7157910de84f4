"""Makes certificates for tests."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID


class Pair(NamedTuple):
    certificate: bytes
    key: bytes


def issue(subject, issuer=None, usage=ExtendedKeyUsageOID.CLIENT_AUTH, days=1, key=None) -> Pair:
    """With no issuer, a CA."""
    key, name = key or ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(subject)
    signer = serialization.load_pem_private_key(issuer.key, None) if issuer else key
    builder = x509.CertificateBuilder(
        issuer_name=x509.load_pem_x509_certificate(issuer.certificate).subject if issuer else name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=datetime.now(UTC) - timedelta(days=2),
        not_valid_after=datetime.now(UTC) + timedelta(days=days),
    )
    if issuer:
        builder = builder.add_extension(x509.ExtendedKeyUsage([usage]), critical=False)
        builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("kubernetes")]), critical=False)
    else:
        builder = builder.add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return Pair(builder.sign(signer, hashes.SHA256()).public_bytes(pem), private)
