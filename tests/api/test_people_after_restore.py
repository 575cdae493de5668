"""A restore revives no invitation that was used, and no alias that was taken away."""

from ledger.commands.people import accept_invitation
from ledger.commands.requests import Account
from ledger.domain.access import Caller
from ledger.storage.folder import Folder
from tests.site import CLEAN, MEMO, MEMO_SHEET, Site, folder_flags, ok, refused, verdict


def test_the_invitation_is_revoked_and_the_alias_names_nobody(tmp_path):
    flags = folder_flags(folder := Folder(tmp_path / "data"))
    with Site(folder) as site:
        site.admin.register(MEMO_SHEET)
        kim = site.user(aliases=["shared@example.com"])
        request = {"principal": kim.id, "invitation": True, "expires": "2999-01-01"}
        invitation = ok(site.admin.post("/v1/tokens", json=request))["id"]
        assert verdict("backup", tmp_path / "old.db", *flags).exit_code == 0
        site.ledger.execute(accept_invitation(site.ledger.registry, Caller(kim.id, invitation), Account("i", "kim")))
        ok(site.admin.patch(f"/v1/principals/{kim.id}", json={"aliases": ["kim@example.com"]}))
    verdict("restore", tmp_path / "old.db", "--replace", *flags)
    assert verdict("record-restore", "--reason", "The disk failed", *flags).exit_code == 0
    with Site(folder) as site:
        assert next(one for one in site.admin.typed().tokens().items if one.id == invitation).revoked
        run = {"sheet": MEMO, "document": CLEAN, "authors": ["shared@example.com"]}
        refused(site.admin.post("/v1/runs", json=run), 422, "nor an alias")
        assert site.verify().exit_code == 0
