"""A folder of 2,000 JUnit files, and a scanner's log with many results in one file, through the command line."""

import json

from tests.api.reporting import SCAN, found, scan
from tests.benchmarks.measuring import command, duration, fresh_folder, row, title
from tests.site import Process, ok

TESTS_IN_A_FILE = 10


def write_folder(folder, files):
    folder.mkdir()
    for number in range(files):
        name = f"shop.module{number // 50}.Class{number}Test"
        cases = "".join(f'<testcase classname="{name}" name="test{n}" time="0.01"/>' for n in range(TESTS_IN_A_FILE))
        suite = f'<testsuite name="{name}" tests="{TESTS_IN_A_FILE}" failures="0" errors="0">{cases}</testsuite>'
        (folder / f"TEST-{name}.xml").write_text(suite)


def measure(name, postgres, files=2_000, results=20_000):
    with fresh_folder(postgres) as folder, Process(folder) as server:
        reports, sheet, log, bundle = map(folder.path.with_name, ("reports", "sheet.yaml", "scan.sarif", "run.zip"))
        write_folder(reports, files)

        def step(label, *arguments):
            seconds, megabytes, output = command(*arguments, user=server.admin, codes=(0,))
            row(label, duration(seconds), megabytes)
            return output

        title(f"{files:,} JUnit files of {TESTS_IN_A_FILE} tests each, on {name}", "Command", "Time", "Client's MB")
        sheet.write_bytes(step("sheet init", "sheet", "init", reports, "--slug", "tests"))
        command("sheet", "add", sheet, user=server.admin)
        step("check", "check", sheet, reports)
        run = json.loads(step("submit", "submit", "tests", reports, "--json"))["id"]
        step("add, the same again", "add", run, reports)
        step("export", "export", "--run", run, "--output", bundle)
        step("verify", "verify", bundle, "--key", server.key())

        title(f"{results:,} SARIF results in one file, on {name}", "Command", "Time", "Client's MB")
        server.admin.register(SCAN)
        log.write_bytes(scan(*(found(f"query({n})", n + 1) for n in range(results))))
        gate = "submit", "scan", log, "--target", "main", "--json", "--fail-on"
        ok(server.user("approver").decide(json.loads(step("submit", *gate, "never")), reason="known"))
        step("submit --fail-on new", *gate, "new")
