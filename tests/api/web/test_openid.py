import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from api.settings import OpenID
from api.web.openid import Attempt, check_id_token, redeem
from ledger.errors import Unauthenticated
from ledger.storage.folder import Folder
from tests.api.web.visitor import Visitor, words
from tests.site import Site

CLIENT = OpenID("https://id.example", "ledger")
KEY, OTHER_KEY = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
KEYS = [jwt.algorithms.ECAlgorithm.to_jwk(KEY.public_key(), as_dict=True) | {"kid": "one"}]


def token(key=KEY, algorithm="ES256", kid="one", **changes):
    now = int(time.time())
    claims = {"iss": CLIENT.issuer, "sub": "s", "aud": "ledger", "iat": now, "exp": now + 600, "nonce": "n"} | changes
    return jwt.encode(
        {name: value for name, value in claims.items() if value is not None}, key, algorithm, {"kid": kid}
    )


def test_a_sound_id_token_gives_its_claims():
    assert check_id_token(token(), KEYS, CLIENT, "n")["sub"] == "s"
    assert check_id_token(token(aud=["ledger"]), KEYS, CLIENT, "n")["sub"] == "s"


@pytest.mark.parametrize(
    "fault",
    [
        {"key": OTHER_KEY},
        {"key": None, "algorithm": "none"},
        {"key": "k" * 32, "algorithm": "HS256"},
        {"kid": "two"},
        {"iss": "https://id.example.other"},
        {"aud": "another"},
        {"aud": ["ledger", "another"], "azp": "another"},
        {"aud": ["ledger", "another"], "azp": "ledger"},
        {"aud": ["another", "ledger"]},
        {"iss": "https://id"},
        {"exp": 1},
        {"exp": None},
        {"nonce": "other"},
        {"nonce": None},
        {"sub": ""},
    ],
    ids=lambda fault: "-".join(fault),
)
def test_a_faulty_id_token_is_refused(fault):
    with pytest.raises(Unauthenticated, match="ID token was refused"):
        check_id_token(token(**fault), KEYS, CLIENT, "n")


def test_a_callback_that_this_browser_did_not_begin_is_refused_and_a_broken_provider_is_named(lite, tmp_path):
    with Site(Folder(tmp_path / "sso"), openid=OpenID(lite.url, "ledger")) as site:
        visitor = Visitor(site.url)
        assert "not started in this browser" in words(visitor.get("/sign-in/oidc/callback?code=c&state="), 401)
        assert "provider cannot be reached" in words(visitor.get("/sign-in/oidc"), 503)
        assert "not started in this browser" in words(visitor.get("/sign-in/oidc/callback?code=c&state=s"), 401)
    assert "no OpenID provider" in words(Visitor(lite.url).get("/sign-in/oidc"), 404)


@contextmanager
def provider(registered, offered):
    """A provider that offers some ways of sending a secret, and holds the client to the one it was registered with."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            endpoints = dict.fromkeys(("issuer", "authorization_endpoint", "token_endpoint", "jwks_uri"), issuer)
            self.answer(200, endpoints | {"token_endpoint_auth_methods_supported": offered, "keys": KEYS})

        def do_POST(self):
            form = parse_qs(self.rfile.read(int(self.headers["content-length"])).decode())
            used = {
                "client_secret_basic": self.headers["authorization"] == "Basic bGVkZ2VyOnMlM0ElMkI=",
                "client_secret_post": form.get("client_secret") == ["s:+"] and form["client_id"] == ["ledger"],
            }
            if [method for method in used if used[method]] == [registered]:
                self.answer(200, {"id_token": token(iss=issuer)})
            else:
                self.answer(400, {"error": "invalid_client", "error_description": "The secret has expired."})

        def answer(self, status, body):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        issuer = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield OpenID(issuer, "ledger", "s:+")
        finally:
            server.shutdown()


BOTH = ["client_secret_basic", "client_secret_post"]
ATTEMPT = Attempt("http://127.0.0.1/back", "state", "n", "verifier")


@pytest.mark.parametrize(("registered", "offered"), [(BOTH[0], BOTH), (BOTH[1], BOTH), (BOTH[1], BOTH[1:])])
def test_the_secret_is_sent_the_way_the_client_was_registered(registered, offered):
    with provider(registered, offered) as client:
        assert redeem(client, ATTEMPT, "code").claims["sub"] == "s"


def test_the_providers_error_is_logged_and_the_secret_is_not(caplog):
    with provider(None, BOTH) as client, pytest.raises(Unauthenticated, match="invalid_client"):
        redeem(client, ATTEMPT, "code")
    assert "invalid_client: The secret has expired." in caplog.text and "s:+" not in caplog.text
