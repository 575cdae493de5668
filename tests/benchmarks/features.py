"""Each feature through the command line, on small inputs and on ones at the limits."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from random import Random

import xlsxwriter

from tests.benchmarks import console
from tests.benchmarks.load import memo, run_bodies
from tests.benchmarks.measuring import command, duration, fresh_folder, median_time, row, timed, title, watching
from tests.site import CASES, CLEAN, MEMO, MEMO_SHEET, Process, User, ok, sheet_of

SCAN = sheet_of({"id": "all", "reported": True, "match": ["*"]}, slug="scan")


def results(count, seed=0):
    """A rule, a subject and whether it failed, which one in ten does."""
    chance = Random(seed)
    return [(f"rule{number % 40}", f"src/module{number // 40}.py", chance.random() < 0.1) for number in range(count)]


def write_reports(folder, count):
    rows = results(count)
    words = [(rule, subject, "fail" if failed else "pass") for rule, subject, failed in rows]
    cases = (
        f'<testcase classname="{r}" name="{s}">{"<failure>no</failure>" * failed}</testcase>' for r, s, failed in rows
    )
    sarif = [
        {
            "ruleId": r,
            "kind": w,
            "message": {"text": "m"},
            "locations": [{"physicalLocation": {"artifactLocation": {"uri": s}}}],
        }
        for r, s, w in words
    ]
    checks = "".join(f'<rule-result idref="{r}.{s}"><result>{w}</result></rule-result>' for r, s, w in words)
    texts = {
        "csv": "rule,subject,status\n" + "\n".join(map(",".join, words)),
        "jsonl": "\n".join(json.dumps({"rule": r, "subject": s, "status": w}) for r, s, w in words),
        "xml": f"<testsuite>{''.join(cases)}</testsuite>",
        "sarif": json.dumps({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "t"}}, "results": sarif}]}),
        "xccdf": f'<TestResult xmlns="http://checklists.nist.gov/xccdf/1.2"><target>h</target>{checks}</TestResult>',
    }
    for suffix, text in texts.items():
        (folder / f"report.{suffix}").write_text(text)
    with xlsxwriter.Workbook(folder / "report.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for number, cells in enumerate([("rule", "subject", "status"), *words]):
            sheet.write_row(number, 0, cells)
    return [folder / f"report.{suffix}" for suffix in [*texts, "xlsx"]]


def measure(name, postgres):
    with fresh_folder(postgres) as folder:
        starts = [timed(lambda: Process(folder).__exit__()) for _ in range(2)]
        with Process(folder) as server:
            server.admin.register(MEMO_SHEET)
            server.admin.register(SCAN)
            title(f"{name}, everyday commands", "Command", "Time")
            row("`serve`, first start and stop", duration(starts[0]))
            row("`serve`, later start and stop", duration(starts[1]))
            everyday(server, folder.path.parent)
            many_outcomes(name, server, folder.path.parent)
            other_extremes(name, server, folder.path.parent)
        beside_small_requests(name, folder)


def everyday(server, scratch):
    (scratch / "memo.json").write_text(json.dumps(CLEAN))
    submitter = server.user("submitter")
    run = [submitter.submit(MEMO, CLEAN) for _ in range(30)][-1]["id"]
    commands = [
        ("--help",),
        ("check", CASES / "dscr" / "sheet.json", scratch / "memo.json"),
        ("sheet", "lint", CASES / "dscr" / "sheet.json"),
        ("submit", MEMO, scratch / "memo.json"),
        ("runs",),
        *((verb, run) for verb in ("show", "replay", "compare", "approve")),
        ("export", "--run", run, "--format", "pdf", "--output", scratch / "run.pdf"),
        ("export", "--run", run, "--format", "bundle", "--output", scratch / "run.zip"),
        ("verify", scratch / "run.zip", "--key", server.key()),
    ]
    for arguments in commands:
        label = " ".join(word for word in arguments if word in (arguments[0], "lint", "pdf", "bundle"))
        row(f"`{label}`", duration(sorted(command(*arguments, user=server.admin)[0] for _ in range(5))[2]))


def many_outcomes(name, server, scratch):
    found = []
    for count in (20_000, 200_000):
        times, reports = {}, write_reports(scratch, count)
        with Process(server.folder) as fresh, watching(fresh.process.pid) as peak:
            for report in reports:
                seconds, _, printed = command("submit", "scan", report, "--target", count, "--json", user=fresh.admin)
                times[f"`submit`, {report.suffix}"] = seconds
            run = json.loads(printed)["id"]
            for verb in ("show", "compare", "replay"):
                times[f"`{verb}`"] = command(verb, run, user=fresh.admin)[0]
            bundle = scratch / f"{count}.zip"
            times["`export`, bundle"] = command(
                "export", "--run", run, "--format", "bundle", "--output", bundle, user=fresh.admin
            )[0]
        times["`verify`"] = command("verify", bundle, "--key", server.key())[0]
        page, browser = (
            next(path for path in console.paths(run, "").values() if path.endswith(run)),
            console.sign_in(server.url, server.admin.token),
        )
        times["Console page, first visit"] = timed(lambda: browser.get(page).raise_for_status())  # noqa: B023
        times["Console page, later"] = median_time(lambda: browser.get(page).raise_for_status())  # noqa: B023
        found.append((times, peak[0]))
    (small, small_peak), (large, large_peak) = found
    title(f"{name}, one run with many outcomes", "Work", "20,000", "200,000", "Ratio")
    for work in small:
        row(work, duration(small[work]), duration(large[work]), f"{large[work] / small[work]:.1f}x")
    row("Peak memory of the server", f"{small_peak} MB", f"{large_peak} MB", "")


def other_extremes(name, server, scratch):
    title(f"{name}, other large inputs", "Work", "Time", "Peak memory, command")

    def report(label, *arguments):
        seconds, peak, _ = command(*arguments, user=server.admin)
        row(label, duration(seconds), f"{peak} MB")

    rules = [{"id": f"r{n}", "expr": f"figures[{n}] >= {n} and figures[{n}] < 1e9"} for n in range(20_000)]
    (scratch / "wide.json").write_text(json.dumps(sheet_of(*rules, slug="wide")))
    (scratch / "wide.yaml").write_text(
        "slug: wide-yaml\nversion: 1.0.0\neval_spec:\n  rules:\n"
        + "".join(f"    - id: {r['id']}\n      expr: {r['expr']}\n" for r in rules)
    )
    (scratch / "figures.json").write_text(json.dumps({"figures": list(range(20_000))}))
    report("`sheet add`, 20,000 rules in JSON", "sheet", "add", scratch / "wide.json")
    report("`sheet add`, 20,000 rules in YAML", "sheet", "add", scratch / "wide.yaml")
    report("`check` under them", "check", scratch / "wide.json", scratch / "figures.json")
    for when in ("first", "later"):
        report(f"`submit` under them, {when}", "submit", "wide", scratch / "figures.json")

    chance = Random(3)
    big = memo(chance) | {"claims": [claim for _ in range(28_000) for claim in memo(chance)["claims"]]}
    (scratch / "big.json").write_text(json.dumps(big))
    report(
        f"`submit`, a memo of {(scratch / 'big.json').stat().st_size >> 20} MB", "submit", MEMO, scratch / "big.json"
    )

    (scratch / "runs.jsonl").write_bytes(b"\n".join(run_bodies(50_000, seed=4)))
    report("`import`, 50,000 memos", "import", scratch / "runs.jsonl")
    report("`import`, the same file again", "import", scratch / "runs.jsonl")
    (scratch / "draft.json").write_text(json.dumps(MEMO_SHEET).replace("0.80", "0.70"))
    report("`sheet backtest` over them", "sheet", "backtest", scratch / "draft.json")

    submitter = server.user("submitter")
    run = submitter.submit("scan", target="long")
    for number in range(2_000):
        ok(submitter.record(run, "all", "pass", subject=str(number)))
    report("`replay`, a run of 2,000 commands", "replay", run["id"])
    for _ in range(1_000):
        submitter.submit(MEMO, CLEAN, target="busy")
    report("`history`, 1,000 runs", "history", "busy", "--limit", 1_000)


def beside_small_requests(name, folder):
    title(f"{name}, one large request", "Request", "Takes", "Longest small write", "Longest small read", "Peak memory")
    outcomes = [{"rule": "all", "subject": str(number), "status": "pass"} for number in range(200_000)]
    bodies = {
        "A text of 64 MB": b'{"sheet":"scan","document":"%b"}' % (b"word " * 13_400_000),
        "200,000 outcomes": json.dumps({"sheet": "scan", "outcomes": outcomes}).encode(),
        "750,000 small records": b'{"sheet":"scan","document":[%b0]}' % (b'{"item":"bolt","price":1.25},' * 750_000),
        "3,900,000 decimals in one list": b'{"sheet":"scan","document":[%b0]}' % (b"1.0," * 3_900_000),
    }

    def longest(ask, done):
        return max(timed(ask) for _ in iter(done.is_set, True))

    for label, body in bodies.items():
        with Process(folder) as server, ThreadPoolExecutor() as pool, watching(server.process.pid) as peak:
            small, done = User(server.url, server.admin.token), threading.Event()
            asks = (lambda user=small: user.submit(MEMO, CLEAN), lambda user=small: ok(user.get("/v1/runs?limit=1")))
            waits = [pool.submit(longest, ask, done) for ask in asks]
            try:
                seconds = timed(lambda body=body: ok(server.admin.post("/v1/runs", content=body)))
            finally:
                done.set()
            row(label, duration(seconds), *(duration(wait.result()) for wait in waits), f"{peak[0]:,} MB")
