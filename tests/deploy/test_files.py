"""The image's commands, run outside a container, and the other deploy files, checked by their own tools."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from ruamel.yaml import YAML

from api.cli.serving import serve_command
from tests.faults.load import long_only, until
from tests.postgres import free_port
from tests.proxy import behind_proxy
from tests.shared import require
from tests.site import CLEAN, MEMO

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
BIN = Path(sys.executable).parent
MANIFESTS = sorted(DEPLOY.glob("kubernetes/*.yaml"))
STEPS = [line.split(" ", 1) for line in (DEPLOY / "Dockerfile").read_text().splitlines() if line[:1].isupper()]
IMAGE = dict(STEPS)


def tool(name):
    return require(shutil.which(name, path=f"{BIN}{os.pathsep}{os.environ['PATH']}"), name)


@contextmanager
def running(command, environment):
    with subprocess.Popen(command, env=environment) as process:
        try:
            yield process
        finally:
            process.terminate()


def check_image_commands(programs, tmp_path):
    environment = dict(pair.split("=") for pair in IMAGE["ENV"].split())
    environment |= {"PATH": str(programs), "VERDICT_DATA": str(tmp_path / "data")}
    environment |= {"VERDICT_HOST": "127.0.0.1", "VERDICT_PORT": str(free_port())}
    probe = json.loads(IMAGE["HEALTHCHECK"].partition("CMD")[2])

    def healthy():
        return subprocess.run(probe, env=environment, capture_output=True).returncode == 0

    assert not healthy()
    with running(json.loads(IMAGE["ENTRYPOINT"]) + json.loads(IMAGE["CMD"]), environment) as server:
        until(healthy)
    assert server.returncode == 0


def test_the_image_serves_passes_its_health_check_and_stops_cleanly(tmp_path):
    check_image_commands(BIN, tmp_path)


@long_only
def test_the_images_build_steps_install_a_server_that_works(tmp_path):
    def moved(text):
        return text.replace(" /src", f" {tmp_path}/src").replace("/opt/verdict", f"{tmp_path}/verdict")

    (tmp_path / "src").mkdir()
    for step, arguments in STEPS[1 : [step for step, _ in STEPS].index("FROM", 1)]:
        command = moved(f"cp -r {arguments}" if step == "COPY" else arguments)
        subprocess.run(command.replace("python", shlex.quote(sys.executable), 1), shell=True, cwd=ROOT, check=True)
    check_image_commands(tmp_path / "verdict" / "bin", tmp_path)


def test_the_image_runs_as_a_numbered_user_and_is_sent_what_it_copies():
    assert int(IMAGE["USER"].partition(":")[0]) > 0
    copied = {name for step, text in STEPS if step == "COPY" and "--from" not in text for name in text.split()[:-1]}
    assert copied == {line[1:] for line in (DEPLOY / "Dockerfile.dockerignore").read_text().split() if line[0] == "!"}


def test_compose_accepts_its_file_only_with_both_passwords():
    command = [tool("docker-compose"), "-f", DEPLOY / "compose.yaml", "config", "--quiet"]
    environment = {"PATH": os.environ["PATH"], "OWNER_PASSWORD": "one"}
    assert "APP_PASSWORD" in subprocess.run(command, env=environment, capture_output=True, text=True).stderr
    assert subprocess.run(command, env=environment | {"APP_PASSWORD": "two"}).returncode == 0


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda path: path.name)
def test_a_manifest_fits_the_strict_kubernetes_schema(manifest):
    checked = subprocess.run([tool("kubernetes-validate"), "--strict", manifest], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
    assert checked.stdout.count("passed") == len(list(YAML().load_all(manifest)))


def test_every_setting_in_the_deploy_files_is_one_that_the_server_reads():
    services = YAML(typ="safe").load(DEPLOY / "compose.yaml")["services"]
    nodes, _ = YAML(typ="safe").load_all(DEPLOY / "kubernetes" / "ledger.yaml")
    names = {pair.partition("=")[0] for pair in IMAGE["ENV"].split()}
    names |= {*services["ledger"]["environment"], *services["init"]["environment"]}
    names |= {variable["name"] for variable in nodes["spec"]["template"]["spec"]["containers"][0]["env"]}
    assert names - {option.envvar for option in serve_command.params} == {"PATH", "PGPASSWORD"}


def test_the_proxy_serves_the_api_the_feed_and_secure_cookies_over_tls(lite, tmp_path):
    with (
        behind_proxy(lite.url, tmp_path) as (url, trusted),
        httpx.Client(base_url=url, verify=trusted, headers=lite.admin.headers) as client,
    ):
        assert "Secure" in client.get("/").headers["set-cookie"]
        with client.stream("GET", "/v1/events", headers={"accept": "text/event-stream"}) as feed:
            run = client.post("/v1/runs", json={"sheet": MEMO, "document": CLEAN}).json()
            assert any(run["id"] in line for line in feed.iter_lines())
        assert "max-age" in feed.headers["strict-transport-security"]
