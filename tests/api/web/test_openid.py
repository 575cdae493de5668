import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from api.settings import OpenID
from api.web.openid import check_id_token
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
