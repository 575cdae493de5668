"""Tools' reports in the console."""

from tests.api.reporting import RELEASE, found, junit, scan, submit
from tests.api.web.visitor import Visitor, words
from tests.site import ok


def uploads(*reports):
    return [("file", (f"report-{number}", data)) for number, data in enumerate(reports, 1)]


def test_reports_are_submitted_together_and_added_later(lite):
    lite.admin.register(RELEASE)
    visitor = Visitor(lite.url, lite.admin.token)
    sent = visitor.send_form("/submit", "/submit", uploads(junit("a"), junit("b")), sheet="release", tool_exit="0")
    assert "Undecided 2" in words(sent)
    assert "Add reports" in words(sent)
    form = f"{sent.url.path}/reports"
    assert "not a report" in words(visitor.send_form(form, form, uploads(b"notes")), 400)
    assert "exit code: " in words(visitor.send_form(form, form, uploads(scan()), tool_exit="many"), 422)
    page = words(visitor.send_form(form, form, uploads(scan(found("x"), found("y")))))
    assert "SQL injection B608 app/db.py 2 occurrences" in page
    assert "Did not apply 1 Left out of every figure other" in page
    page = words(visitor.send_form(form, form, uploads(junit("c")), tool_exit="2"))
    assert "This run is incomplete: report-1: the tool exited with a code" in page
    assert visitor.get(f"{sent.url.path}/files/file.4").content == junit("c")
    assert "added 1 report" in visitor.read(f"{sent.url.path}/timeline")


def test_a_run_is_compared_with_the_last_approved_one(lite):
    lite.admin.register(RELEASE)
    ok(lite.user("approver").decide(submit(lite.admin, scan(found("x")), target="main"), reason="known"))
    runs = [submit(lite.admin, scan(), target="main") for _ in range(2)]
    page = Visitor(lite.url, lite.admin.token).read("/compare", after=runs[1]["id"], baseline="approved")
    assert "No longer reported 1" in page
