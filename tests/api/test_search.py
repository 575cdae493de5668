"""Finding runs by part of a name, and paging back."""

import pytest

from projections.index import listing
from projections.summary import RunFilter
from tests.site import CLEAN, MEMO, ok, refused, verdict

NAMES = [("Acme-Tower", None), ("MÜLLER 50%", "inv-7"), ("\u212aelvin", "a_b"), (None, "PR/acme"), ("other", "axb")]
FOUND = {"ACME": [3, 0], "müller": [1], "kelvin": [2], "%": [1], "a_b": [2], "%i": [], "ü": [1], "nothing": []}


def listed(user, **query):
    return ok(user.get("/v1/runs", params=query))


def test_a_search_finds_part_of_a_target_or_reference_in_any_case(site):
    runs = [site.admin.submit(MEMO, CLEAN, target=target, reference=reference) for target, reference in NAMES]
    for text, places in FOUND.items():
        for more in ({}, {"sheet": MEMO, "review": "awaiting"}):
            found = listed(site.admin, search=text, **more)["items"]
            assert [row["id"] for row in found] == [runs[place]["id"] for place in places], text
    assert listed(site.user("submitter"), search="acme")["items"] == []
    refused(site.admin.get("/v1/runs", params={"search": "a\x00"}), 422, "search")


def test_the_command_line_and_bundles_search_too(lite, tmp_path):
    for target, reference in NAMES:
        lite.admin.submit(MEMO, CLEAN, target=target, reference=reference)
    shown = lite.admin.verdict("runs", "--search", "tower").output
    assert "Acme-Tower" in shown and "other" not in shown
    bundle = tmp_path / "runs.zip"
    lite.admin.verdict("export", "--format", "bundle", "--search", "acme", "--at", lite.size(), "--output", bundle)
    checked = verdict("verify", bundle, "--key", lite.key())
    assert checked.exit_code == 0 and "2 runs" in checked.output, checked.output


def test_an_author_cannot_single_out_a_run_by_searching_in_a_backtest(lite):
    source = ok(lite.admin.get(f"/v1/sheets/{MEMO}"))["source"]
    refused(lite.user("author").post("/v1/backtests", params={"search": "acme"}, content=source), 403)


@pytest.mark.parametrize("span", [30, 10_000])
def test_pages_of_a_search_are_bounded_and_miss_nothing_in_either_direction(lite, monkeypatch, span):
    monkeypatch.setattr(listing, "SEARCH_SPAN", span)
    runs = [lite.admin.submit(MEMO, CLEAN, target="hay" if 2 < place < 12 else "needle") for place in range(15)]
    view, chosen = lite.ledger.view(), RunFilter(search="needle")
    pages = [listing.list_runs(view, chosen, 2)]
    while pages[-1].next:
        pages.append(listing.list_runs(view, chosen, 2, cursor := int(pages[-1].next)))
    wanted = [run["id"] for run in runs[::-1] if run["target"] == "needle"]
    assert [row.id for page in pages for row in page.items] == wanted
    assert any(not page.items for page in pages) == (span == 30)

    seen = {row.id for row in pages[-1].items}
    while cursor:
        cursor = listing.newer_cursor(view, chosen, 2, cursor)
        seen |= {row.id for row in listing.list_runs(view, chosen, 2, cursor).items}
    assert seen == set(wanted)
