"""Probes, metrics and logs."""

import json

import httpx
from prometheus_client.parser import text_string_to_metric_families

from ledger.storage.folder import Folder
from ledger.storage.log import lock_head
from tests.site import CLEAN, MEMO, User, ok, refused


def test_the_probes_need_no_token_and_readiness_fails_first_on_a_stop(lite):
    assert httpx.get(f"{lite.url}/readyz").status_code == 200
    lite.node.stopping = True
    refused(httpx.get(f"{lite.url}/readyz"), 503, "stopping")
    assert httpx.get(f"{lite.url}/healthz").status_code == 200


def test_a_node_whose_head_was_altered_is_not_ready_and_signs_nothing(site):
    with site.ledger.database.session("write") as session:
        session.rows("UPDATE head SET frontier = ?", bytes(len(lock_head(session).frontier)))
    refused(site.admin.get("/readyz"), 503, "altered")
    refused(site.admin.post("/v1/runs", json={"sheet": MEMO, "document": CLEAN}), 503, "altered")


def test_metrics_add_up_over_workers_and_name_routes_not_runs(tmp_path, serve):
    server = serve(Folder(tmp_path / "data"), "--workers", 2)
    for _ in range(20):
        with User(server.url, server.admin.token) as fresh:
            run = fresh.submit(MEMO, CLEAN)
            fresh.report(run)
    refused(httpx.get(f"{server.url}/metrics"), 401)
    text = server.admin.get("/metrics").text
    samples = {
        (sample.name, *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert samples["verdict_request_seconds_count", "/v1/runs", "201", "POST"] == 20
    assert ("verdict_request_seconds_count", "/v1/runs/{id}", "200", "GET") in samples
    assert samples["verdict_log_size",] == server.size()
    assert run["id"] not in text


def test_logs_are_json_with_request_ids_and_hold_no_token_or_content(folder, serve):
    server, secret = serve(folder), "do-not-log-me"
    person = server.user("submitter", "approver", name=secret)
    run = server.admin.submit(MEMO, CLEAN | {"note": secret}, target=secret)
    ok(person.decide(run, "reject", reason=secret))
    person.get(f"/v1/runs?target={secret}")
    person.get(f"/{secret}")
    person.post("/v1/runs", content=f'{{"{secret}": ')
    User(server.url, secret).get("/v1/me")
    given = person.get("/v1/me", headers={"x-request-id": "from-the-proxy"}).headers["x-request-id"]
    made = person.get("/v1/me", headers={"x-request-id": person.token}).headers["x-request-id"]
    server.process.terminate()
    server.process.wait(60)
    text = server.log.read_text()
    lines = {line["request_id"]: line for line in map(json.loads, text.splitlines())}
    assert given == "from-the-proxy"
    assert (lines[given]["route"], lines[made]["status"]) == ("/v1/me", 200)
    for private in secret, person.token, server.admin.token, folder.key_path.read_text().strip():
        assert private not in text
