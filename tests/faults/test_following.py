"""Following the log, and reading while the index is rebuilt."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice

import pytest

from api.client import Client
from api.service.wiring import open_ledger
from ledger.errors import Conflict
from projections.index.rebuild import rebuild
from tests.faults.load import Load, times, until
from tests.faults.relay import Relay, every, port_of
from tests.site import CLEAN, MEMO, THIN, VERDICT, Site, folder_flags, ok, refused, sheet_of, verdict

FEED = {"accept": "text/event-stream"}


def follow_to_the_end(client):
    entries = []
    for entry in client.follow():
        entries.append(entry)
        if b'"reference":"the end"' in entry:
            break
    return entries


def test_a_follower_gets_every_event_once_and_in_order_across_cut_connections(site):
    with (
        Site(site.folder) as other,
        Relay(port_of(site.url), every(times(4, 10), b"\ndata: ")) as relay,
        ThreadPoolExecutor(1) as thread,
    ):
        followed = thread.submit(follow_to_the_end, Client(f"http://127.0.0.1:{relay.port}", site.admin.token))
        try:
            with Load(site, [site.url, other.url], writers=8, each=times(25, 200)) as load:
                load.finish()
            until(lambda: site.admin.submit(MEMO, CLEAN) and relay.cuts)
        finally:
            site.admin.submit(MEMO, CLEAN, reference="the end")
        entries = followed.result()
    assert entries == [entry for page in site.ledger.view().pages() for entry in page][: len(entries)]
    load.check()


def test_the_feed_resumes_after_last_event_id_and_refuses_one_past_the_head(site):
    site.admin.submit(MEMO, CLEAN)
    with site.admin.stream("GET", "/v1/events?after=1", headers=FEED | {"last-event-id": "5"}) as feed:
        ids = islice((line for line in feed.iter_lines() if line.startswith("id: ")), 2)
        assert list(ids) == ["id: 6", "id: 7"]
    refused(site.admin.get("/v1/events", headers=FEED | {"last-event-id": "999"}), 422, "past the head")
    refused(site.admin.get("/v1/events", headers=FEED | {"last-event-id": "five"}), 422, "must be a whole number")


def test_the_feed_ends_when_its_token_is_revoked(lite):
    created = ok(lite.admin.post("/v1/principals", json={"name": "Feed", "roles": ["auditor"]}))
    with lite.admin.stream("GET", "/v1/events", headers=FEED | {"authorization": f"Bearer {created['token']}"}) as feed:
        ok(lite.admin.delete(f"/v1/tokens/{created['token_id']}"))
        run = lite.admin.submit(MEMO, CLEAN)
        assert run["id"].encode() not in feed.read()


def test_runs_follow_prints_each_chosen_run_once_across_a_restart(folder, serve):
    server = serve(folder)
    command = [VERDICT, "runs", "--follow", "--json", "--verdict", "propolis", "--url", server.url]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, "--token", folder.admin_token_path], **pipes) as follower:
        try:
            assert b"Following" in follower.stderr.readline()
            for restart in True, False:
                server.admin.submit(MEMO, CLEAN)
                run = server.admin.submit(MEMO, THIN)
                assert json.loads(follower.stdout.readline())["id"] == run["id"]
                if restart:
                    server.kill()
                    server = serve(folder, port=port_of(server.url))
        finally:
            follower.kill()


def listed(site):
    """Every run's id, which must be every run that the log held at the list's own position."""
    page = ok(site.admin.get("/v1/runs?limit=1000"))
    ids, position = [run["id"] for run in page["items"]], page["position"]
    while page["next"]:
        page = ok(site.admin.get("/v1/runs", params={"limit": 1000, "cursor": page["next"], "at": position}))
        ids += [run["id"] for run in page["items"]]
    with site.ledger.database.session() as session:
        sql = "SELECT stream FROM events WHERE version = 1 AND stream != 'ledger' AND position <= ? ORDER BY position"
        assert ids[::-1] == [stream for (stream,) in session.rows(sql, position)]
    return ids


def test_an_empty_ledger_rebuilds(site):
    assert "0 runs" in verdict("rebuild", *folder_flags(site.folder)).output
    run = site.admin.submit(MEMO, CLEAN)
    assert listed(site) == [run["id"]]


def test_reads_stay_whole_and_appends_go_on_during_rebuilds(site):
    with Load(site) as load, ThreadPoolExecutor(1) as thread, closing(open_ledger(site.folder)) as ledger:
        for _ in range(times(3, 20)):
            rebuilding = thread.submit(rebuild, ledger, lambda *_: load.advance())
            while not rebuilding.done():
                assert listed(site)
            assert rebuilding.result()
    assert not load.failures
    load.check()


def test_a_rebuild_catches_up_with_more_than_a_page_of_new_events(site):
    site.admin.register(sheet_of({"id": "r", "reported": True}))

    def append_much(*_):
        for _ in range(3):
            site.admin.submit("s", subjects=list(map(str, range(4_000))))

    site.admin.submit(MEMO, CLEAN)
    assert rebuild(site.ledger, append_much) == len(listed(site)) == 4
    assert site.verify().exit_code == 0


def test_a_rebuild_that_is_stopped_or_overtaken_halfway_changes_nothing(site):
    def interrupt(*_):
        raise KeyboardInterrupt

    with Load(site) as load:
        with pytest.raises(KeyboardInterrupt):
            rebuild(site.ledger, interrupt)
        assert listed(site)
        with pytest.raises(Conflict, match="given way"):
            rebuild(site.ledger, lambda *_: rebuild(site.ledger))
        assert listed(site)
    load.check()
