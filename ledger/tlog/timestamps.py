"""Timestamps (RFC 3161) of a checkpoint's text. A timestamp is kept as the authority's whole reply, in DER.

The libraries here are slow to load, so import this module only where timestamps are in use.
"""

from datetime import UTC
from hashlib import sha256

from asn1crypto import tsp
from cryptography import x509
from rfc3161_client import (
    HashAlgorithm,
    TimestampRequestBuilder,
    TimeStampResponse,
    VerificationError,
    VerifierBuilder,
    decode_timestamp_response,
)

from ledger.errors import Unproven
from sheets.errors import Invalid


class TimestampRequest:
    """One request, which asks for the authority's certificate and carries a nonce."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._request = TimestampRequestBuilder(text.encode(), HashAlgorithm.SHA256).build()
        self.body = self._request.as_bytes()

    def answered(self, reply: bytes) -> int:
        """The time in a reply to this very request. Whom to believe is the auditor's choice, so that is not checked."""
        response = _read(reply, self._text)
        if response.tst_info.nonce != self._request.nonce:
            raise Unproven("the timestamp answers another request")
        if not response.signed_data.certificates:
            raise Unproven("the timestamp lacks the authority's certificate")
        return _seconds(response)


class TimestampRoots:
    """The certificates of the authorities that an auditor believes."""

    def __init__(self, pem: bytes, source: str) -> None:
        try:
            self._verifier = VerifierBuilder(roots=x509.load_pem_x509_certificates(pem)).build()
        except ValueError:
            raise Invalid("must hold certificates in PEM form, from -----BEGIN CERTIFICATE-----", source) from None

    def stamped(self, reply: bytes, text: str) -> int | None:
        """When one of these authorities saw the text, or None if none of them signed. One of another text raises."""
        response = _read(reply, text)
        try:
            held = list(map(x509.load_der_x509_certificate, response.signed_data.certificates))
            # The signer is named by issuer and serial. With a twin, one could sign and the other be fit to.
            if len({(certificate.issuer, certificate.serial_number) for certificate in held}) < len(held):
                return None
            self._verifier.verify_message(response, text.encode())
        except (VerificationError, ValueError, x509.InvalidVersion):
            return None
        return _seconds(response)


def _read(reply: bytes, text: str) -> TimeStampResponse:
    try:
        parsed = tsp.TimeStampResp.load(reply, strict=True)
        if (status := tsp.PKIStatusInfo.load(parsed.contents)["status"].native) != "granted":
            raise Unproven(f"the timestamp was not granted: {status}")
        # Many authorities send their certificates in the order of the chain, and the verifier reads only DER's order.
        signed = parsed["time_stamp_token"]["content"]
        if signed["certificates"]:
            signed["certificates"] = sorted(signed["certificates"], key=lambda certificate: certificate.dump())
        response = decode_timestamp_response(parsed.dump())
        imprint = response.tst_info.message_imprint.message
    except (ValueError, TypeError, KeyError):
        raise Unproven("this is not an RFC 3161 reply with a timestamp") from None
    if imprint != sha256(text.encode()).digest():
        raise Unproven("the timestamp is not of this history")
    return response


def _seconds(response: TimeStampResponse) -> int:
    return int(response.tst_info.gen_time.replace(tzinfo=UTC).timestamp())
