"""The relying party's side of OpenID Connect: the authorization code flow with PKCE."""

import logging
from base64 import urlsafe_b64encode
from hashlib import sha256
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, urlencode

import httpx
import jwt
import msgspec

from api.settings import OpenID, is_private_channel
from ledger.errors import Unauthenticated, Unavailable
from sheets.errors import quoted

T = TypeVar("T")

_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
_CLOCK_SKEW_SECONDS = 60
_UNUSABLE = "the OpenID provider cannot be reached, or its answer cannot be read"
_log = logging.getLogger("verdict")


class Attempt(NamedTuple):
    """The values that tie one sign-in to the browser that began it."""

    redirect_uri: str
    state: str
    nonce: str
    verifier: str


class Vouched(NamedTuple):
    """The checked claims of an ID token, and the means to ask the provider for more."""

    claims: dict[str, Any]
    userinfo_endpoint: str
    access_token: str


class _Provider(msgspec.Struct):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str = ""
    token_endpoint_auth_methods_supported: tuple[str, ...] = ("client_secret_basic",)


class _Tokens(msgspec.Struct):
    id_token: str
    access_token: str = ""


class _Error(msgspec.Struct):
    error: str = "no error code"
    error_description: str = ""


class _Keys(msgspec.Struct):
    keys: list[dict[str, Any]]


def authorization_url(client: OpenID, attempt: Attempt) -> str:
    """Where to send the browser. This blocks."""
    endpoint = _discover(client).authorization_endpoint
    query = {
        "response_type": "code",
        "scope": "openid profile email",
        "client_id": client.client_id,
        "redirect_uri": attempt.redirect_uri,
        "state": attempt.state,
        "nonce": attempt.nonce,
        "code_challenge": urlsafe_b64encode(sha256(attempt.verifier.encode()).digest()).rstrip(b"="),
        "code_challenge_method": "S256",
    }
    return f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(query)}"


def redeem(client: OpenID, attempt: Attempt, code: str) -> Vouched:
    """Exchange a code for the checked claims of its ID token. This blocks."""
    provider = _discover(client)
    form = {
        "grant_type": "authorization_code",
        "code": code,
        "redirect_uri": attempt.redirect_uri,
        "code_verifier": attempt.verifier,
    }
    # Discovery says which methods the provider has, not which one this client was registered with.
    for login, fields in _credentials(client, provider):
        response = _send("POST", provider.token_endpoint, data=form | fields, auth=login)
        if response.status_code != 401 and _error_of(response).error != "invalid_client":
            break
    if response.is_client_error:
        error = _error_of(response)
        log_refusal(error.error, error.error_description)
        raise Unauthenticated(f"the OpenID provider refused this sign-in with {quoted(error.error)}; sign in again")
    tokens = _read(response, _Tokens)
    claims = check_id_token(tokens.id_token, _read(_send("GET", provider.jwks_uri), _Keys).keys, client, attempt.nonce)
    return Vouched(claims, provider.userinfo_endpoint, tokens.access_token)


def verified_address(vouched: Vouched) -> str | None:
    """The account's e-mail address, if the provider says that it is theirs. This blocks.

    A provider may keep the address for its UserInfo endpoint (OpenID Core, 5.4). Entra marks a verified one with
    `xms_edov`, and some write the mark as text.
    """
    claims, marks = vouched.claims, ("email_verified", "xms_edov")
    if claims.keys().isdisjoint(marks) and is_private_channel(vouched.userinfo_endpoint):
        login = {"authorization": f"Bearer {vouched.access_token}"}
        claims = _read(_send("GET", vouched.userinfo_endpoint, headers=login), dict[str, Any])
    verified = claims.get("sub") == vouched.claims["sub"] and any(
        claims.get(mark) in (True, "true", "1") for mark in marks
    )
    return address if verified and isinstance(address := claims.get("email"), str) else None


def check_id_token(token: str, keys: list[dict[str, Any]], client: OpenID, nonce: str) -> dict[str, Any]:
    """The claims of an ID token that this provider signed, for this client and this attempt (OpenID Core, 3.1.3.7)."""
    try:
        header = jwt.get_unverified_header(token)
        named = [key for key in keys if key.get("use", "sig") == "sig" and header.get("kid") in (None, key.get("kid"))]
        if not named or header.get("alg") not in _ALGORITHMS:
            raise jwt.InvalidTokenError("it is not signed with one of the provider's public keys")
        claims: dict[str, Any] = jwt.decode(
            token,
            jwt.PyJWK(named[0], named[0].get("alg", header["alg"])),
            _ALGORITHMS,
            options={"require": ["iss", "sub", "aud", "exp", "iat"]},
            audience=client.client_id,
            issuer=client.issuer,
            leeway=_CLOCK_SKEW_SECONDS,
        )
    except jwt.PyJWTError as error:
        raise Unauthenticated(f"the provider's ID token was refused: {error}") from None
    if claims.get("nonce") != nonce or claims.get("azp", client.client_id) != client.client_id or not claims["sub"]:
        raise Unauthenticated("the provider's ID token was refused: it was made for another sign-in")
    if claims["aud"] not in (client.client_id, [client.client_id]):
        raise Unauthenticated("the provider's ID token was refused: it is meant for other audiences too")
    return claims


def log_refusal(code: str, description: str) -> None:
    """Tell the operator why the provider would not sign someone in."""
    _log.warning("the OpenID provider refused a sign-in: %.100s: %.500s", code, description)


def _credentials(client: OpenID, provider: _Provider) -> list[tuple[tuple[str, str] | None, dict[str, str]]]:
    """The ways in which this client may name itself, each as a Basic login and fields of the form (RFC 6749, 2.3.1)."""
    if not client.client_secret:
        return [(None, {"client_id": client.client_id})]
    post = None, {"client_id": client.client_id, "client_secret": client.client_secret}
    if "client_secret_basic" not in provider.token_endpoint_auth_methods_supported:
        return [post]
    return [((quote(client.client_id, safe=""), quote(client.client_secret, safe="")), {}), post]


def _discover(client: OpenID) -> _Provider:
    provider = _read(_send("GET", f"{client.issuer.rstrip('/')}/.well-known/openid-configuration"), _Provider)
    if provider.issuer != client.issuer:
        raise Unavailable(f"the OpenID provider calls itself {quoted(provider.issuer)}; --oidc-issuer must match that")
    if not all(map(is_private_channel, (provider.authorization_endpoint, provider.token_endpoint, provider.jwks_uri))):
        raise Unavailable("the OpenID provider names an endpoint that is not https")
    return provider


def _send(method: str, address: str, **options: Any) -> httpx.Response:
    try:
        return httpx.request(method, address, timeout=10, **options)
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        _log.warning("the OpenID provider cannot be reached at %.200s: %r", address, error)
        raise Unavailable(_UNUSABLE) from None


def _read(response: httpx.Response, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(response.raise_for_status().content, type=shape)
    except (httpx.HTTPError, msgspec.DecodeError) as error:
        _log.warning("the OpenID provider's answer from %s is of no use: %.200s", response.url, error)
        raise Unavailable(_UNUSABLE) from None


def _error_of(response: httpx.Response) -> _Error:
    try:
        return msgspec.json.decode(response.content, type=_Error)
    except msgspec.DecodeError:
        return _Error()
