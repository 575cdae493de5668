import json

import pytest

from tests.site import CLEAN, MEMO, THIN, ok, sheet_of

JUNIT = (
    b'<testsuite><testcase classname="t" name="a"/><testcase classname="t" name="b"><failure/></testcase></testsuite>'
)


def tell_story(site):
    """Four runs: one approved and then withdrawn, one flagged, one from a tool's report, and one honey."""
    site.submitter, site.approver = site.user("submitter"), site.user("approver")
    site.admin.register(sheet_of({"id": "t", "reported": True}))
    site.withdrawn = site.submitter.submit(MEMO, CLEAN, target="withdrawn")
    site.thin = site.submitter.submit(MEMO, THIN, target="thin")
    files = {"run": json.dumps({"sheet": "s"}), "file": JUNIT, "attachment": b"\xff\xfe"}
    site.scanned = ok(site.submitter.post("/v1/runs", files=files))
    site.honey = site.submitter.submit(MEMO, CLEAN, target="honey")
    ok(site.approver.decide(site.withdrawn))
    ok(site.approver.decide(site.honey))
    ok(site.approver.decide(site.withdrawn, "withdraw", reason="second thoughts"))
    return site


@pytest.fixture
def story(lite):
    return tell_story(lite)


@pytest.fixture
def stored_story(site):
    return tell_story(site)
