"""What a forger needs: bundles taken apart and put together again, with or without the ledger's real key."""

import io
import json
import zipfile
from base64 import b64encode
from hashlib import sha256
from itertools import pairwise

from ledger.tlog.checkpoints import sign_statement
from ledger.tlog.merkle import subtrees
from tests.site import verdict


class Bundle(dict):
    """The files of a bundle, by name."""

    def __init__(self, response):
        assert response.status_code == 200, response.text
        with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
            super().__init__({name: archive.read(name) for name in archive.namelist()})

    def replace(self, name, old, new):
        assert old in self[name]
        self[name] = self[name].replace(old, new, 1)

    def edit_lines(self, name, edit):
        lines = edit(self[name].splitlines(keepends=True))
        assert b"".join(lines) != self[name]
        self[name] = b"".join(lines)

    def drop(self, name, text):
        self.edit_lines(name, lambda lines: [line for line in lines if text.encode() not in line])

    def cover_gaps(self, site):
        """Put true hashes in place of whatever entries are now left out."""
        view = site.ledger.view()
        size = int(self["checkpoint.txt"].split(b"\n")[1])
        held = [0, *(json.loads(line)["position"] for line in self["entries.jsonl"].splitlines()), size + 1]
        nodes = [node for last, following in pairwise(held) for node in subtrees(last, following - 1)]
        self["gaps.txt"] = b"".join(b64encode(node) + b"\n" for node in view.nodes(nodes))

    def relist(self, **changes):
        """Make the manifest agree with the files."""
        manifest = json.loads(self["manifest.json"]) | changes
        manifest["files"] = {
            name: {"size": len(self[name]), "sha256": digest(self[name])} for name in manifest["files"]
        }
        self["manifest.json"] = json.dumps(manifest).encode()

    def resign(self, site, **changes):
        """The same, signed with the real key."""
        self.relist(**changes)
        self["manifest.sig"] = sign_statement(
            site.ledger.view().signer, "manifest", digest(self["manifest.json"])
        ).encode()

    def zipped(self):
        with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in self.items():
                archive.writestr(name, content)
        return data.getvalue()

    def verify(self, site, *arguments, key=None):
        path = site.folder.path.with_name("bundle.zip")
        path.write_bytes(self.zipped())
        return verdict("verify", path, *(["--key", key or site.key()] if key != "" else []), *arguments)


def digest(data):
    return b64encode(sha256(data).digest()).decode()


def run_bundle(site, run, **query):
    return Bundle(site.admin.get(f"/v1/runs/{run['id']}/bundle", params=query))


def period_bundle(site, **query):
    return Bundle(site.admin.get("/v1/exports/runs", params={"format": "bundle", **query}))


def caught(result, *saying):
    assert result.exit_code == 1, result.output
    assert all(words in result.stderr for words in saying), result.stderr
