"""Lets a user who has only a client certificate prove who they are, since the service proxy does not say.

The proof is a JWT that lasts minutes, names one install, and is signed with the certificate's key. It carries the
certificate, which must come straight from the cluster's client CA. Kubernetes itself does not accept it.
"""

import base64
import time
from datetime import UTC, datetime
from typing import Any

import jwt
from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

LIFETIME = 300
_CLOCK_SKEW = 120
_CURVES = {256: "ES256", 384: "ES384", 521: "ES512"}


class BadProof(Exception):
    pass


def prove(certificate_pem: bytes, key_pem: bytes, audience: str) -> str:
    certificate = x509.load_pem_x509_certificates(certificate_pem)[0]
    key: Any = serialization.load_pem_private_key(key_pem, None, unsafe_skip_rsa_key_validation=True)
    chain = [base64.b64encode(certificate.public_bytes(serialization.Encoding.DER)).decode()]
    claims = {"aud": audience, "exp": int(time.time()) + LIFETIME}
    return jwt.encode(claims, key, _algorithm(certificate), headers={"x5c": chain})


def verify(proof: str, authorities_pem: bytes, audience: str) -> tuple[str, list[str]]:
    """The user and the groups, as the API server would read them."""
    try:
        certificate = x509.load_der_x509_certificate(base64.b64decode(jwt.get_unverified_header(proof)["x5c"][0]))
        if not any(_has_issued(each, certificate) for each in x509.load_pem_x509_certificates(authorities_pem)):
            raise BadProof("the cluster's client CA did not issue this certificate")
        if not (_is_current(certificate) and _is_for_clients(certificate)):
            raise BadProof("the certificate has expired, or is not for clients")
        key: Any = certificate.public_key()
        claims = jwt.decode(
            proof, key, [_algorithm(certificate)], {"require": ["exp"]}, audience=audience, leeway=_CLOCK_SKEW
        )
        if claims["exp"] > time.time() + LIFETIME + _CLOCK_SKEW:
            raise BadProof("the proof lasts too long. Check this machine's clock")
        users = _names(certificate, NameOID.COMMON_NAME)
    except jwt.PyJWTError as error:
        raise BadProof(f"the proof of the certificate is not valid: {error}") from None
    except (ValueError, TypeError, LookupError, UnsupportedAlgorithm, x509.InvalidVersion, x509.DuplicateExtension):
        raise BadProof("the proof holds no certificate that can be read") from None
    if not users or not users[-1]:
        raise BadProof("the certificate names no user")
    return users[-1], [*_names(certificate, NameOID.ORGANIZATION_NAME), "system:authenticated"]


def _algorithm(certificate: x509.Certificate) -> str:
    key = certificate.public_key()
    if isinstance(key, ec.EllipticCurvePublicKey):
        return _CURVES[key.key_size]
    return "RS256" if isinstance(key, rsa.RSAPublicKey) else "EdDSA"


def _has_issued(authority: x509.Certificate, certificate: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(authority)
    except (ValueError, TypeError, InvalidSignature):
        return False
    return _is_current(authority)


def _is_current(certificate: x509.Certificate) -> bool:
    return certificate.not_valid_before_utc <= datetime.now(UTC) <= certificate.not_valid_after_utc


def _is_for_clients(certificate: x509.Certificate) -> bool:
    allowed = {ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.ANY_EXTENDED_KEY_USAGE}
    usages = [each.value for each in certificate.extensions if isinstance(each.value, x509.ExtendedKeyUsage)]
    return all(allowed.intersection(usage) for usage in usages)


def _names(certificate: x509.Certificate, kind: x509.ObjectIdentifier) -> list[str]:
    return [str(attribute.value) for attribute in certificate.subject.get_attributes_for_oid(kind)]
