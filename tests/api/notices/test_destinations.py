"""The operator's file is checked whole before the server starts."""

import json
import re
import subprocess
import sys

import pytest

from api.notices.channels import open_channel
from api.notices.destinations import Destination, read_destinations
from api.settings import Settings
from ledger.storage.folder import Folder
from sheets.errors import Invalid
from tests.docs.generated import ROOT
from tests.receivers import SECRET
from tests.site import verdict

HOOK = {"name": "hook", "webhook": "http://127.0.0.1:9/private-path", "secret": SECRET}


def test_a_pattern_an_event_and_a_secret_may_each_be_one_or_a_list():
    one, many = read_destinations(
        f"""\ufeffdestinations:
  - {{name: one, webhook: "http://127.0.0.1:9", secret: {SECRET}, sheets: credit-*, events: run.awaits_review}}
  - {{name: many, webhook: "http://127.0.0.1:9", secret: [{SECRET}, {SECRET}], sheets: [a, b-*]}}
""".encode()
    )
    assert (one.scope, one.types, len(one.signing_keys())) == ("credit-*", ("run.awaits_review",), 1)
    assert (many.scope, len(many.types), len(many.signing_keys())) == ("a,b-*", 4, 2)


@pytest.mark.parametrize(
    ("destinations", "cause"),
    [
        ([HOOK | {"sheet": "a"}], "destinations[0].sheet: is not a known field"),
        ([HOOK | {"events": ["run.approved"]}], "run.approved"),
        ([HOOK | {"sheets": []}], "length >= 1"),
        ([HOOK | {"sheets": "a, b"}], "is not a pattern"),
        ([HOOK | {"name": "two\nlines"}], "name: holds the control character"),
        ([HOOK, HOOK], "two destinations are named 'hook'"),
        ([HOOK | {"secret": "whsec_c2hvcnQ="}], "24 or more random bytes"),
        ([HOOK | {"secret": "private words, not base64"}], "24 or more random bytes"),
        ([{"name": "hook", "webhook": HOOK["webhook"]}], "needs a secret"),
        ([HOOK | {"webhook": "127.0.0.1/private-path"}], "http or https"),
        ([HOOK | {"notify": "json://127.0.0.1:9"}], "either webhook or notify"),
        ([{"name": "nowhere"}], "either webhook or notify"),
        ([{"name": "chat", "notify": "nosuch://private@127.0.0.1"}], "one URL that Apprise knows"),
        ([{"name": "chat", "notify": "json://127.0.0.1:9", "secret": SECRET}], "only a webhook takes a secret"),
    ],
)
def test_a_mistake_is_named_without_its_secret_and_nothing_starts(tmp_path, destinations, cause):
    file = tmp_path / "notices.json"
    file.write_text(json.dumps({"destinations": destinations}))
    done = verdict("serve", "--data", tmp_path / "data", "--port", 0, "--notices", file)
    assert (done.exit_code, cause in done.stderr, "notices.json" in done.stderr) == (2, True, True), done.stderr
    assert "private" not in done.output
    assert not (tmp_path / "data").exists()


def test_the_manuals_file_is_sound():
    [text] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "notices.md").read_text(), re.DOTALL)
    for destination in read_destinations(text.encode()):
        open_channel(destination).close()


def test_links_need_a_public_address_where_the_host_is_not_one(tmp_path):
    with pytest.raises(Invalid, match="--public-url: is required"):
        Settings(folder=Folder(tmp_path), host="0.0.0.0", destinations=(Destination(**HOOK),))


def test_a_server_that_sends_no_messages_does_not_load_apprise():
    loaded = "import sys, api.cli.serving, api.notices.delivery; print('apprise' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", loaded], text=True) == "False\n"
