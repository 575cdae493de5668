"""Features over HTTP, on the command line and in the console, at a usual size and at ten times it."""

import csv
import io
import json
from random import Random
from urllib.parse import urlencode

import xlsxwriter

from tests.benchmarks import console
from tests.benchmarks.load import post, send
from tests.benchmarks.measuring import command, duration, fresh_folder, median_time, row, title
from tests.releasing import DIGEST, Team
from tests.site import Process, sheet_of

COLUMNS = "Work", "HTTP", "Command line", "Console"
CLAIM_RULES = [
    {"id": "limit", "expr": "amount <= 9000", "controls": ["SOX:7"]},
    {"id": "rare", "expr": "amount > 0", "controls": ["SOX:7", "SOX:9"]},
    {"id": "payee", "expr": "filled(payee)"},
]
RECORD_RULES = [
    {"id": "positive", "each": "rows", "subject": "item.number", "expr": "item.amount > 0"},
    {"id": "once", "expr": "unique(r.number for r in rows)"},
]


def measure(name, postgres):
    print_both(f"{name}, on 5,000 runs and on 50,000", *asking(postgres, 5_000, 50_000))
    print_both(f"{name}, submitting 5,000 records and 50,000", *documents(postgres, 5_000, 50_000))


def print_both(heading, small, large):
    title(heading, *COLUMNS)
    for work, times in small.items():
        row(work, *(f"{duration(one)} → {duration(ten)}" for one, ten in zip(times, large[work], strict=True)))


def asking(postgres, *sizes):
    """Claims go to four sheets, and the reader's scope is two of them. The first run is the only one of its kind."""
    with fresh_folder(postgres) as folder, Process(folder, workers=None) as server:
        team, chance, filled = Team(server), Random(5), 0
        team.approve(team.build())
        for number in range(4):
            server.admin.register(sheet_of(*CLAIM_RULES, slug=f"claims-{number}"))
        team.ci.submit("claims-0", {"amount": 0, "payee": "A"}, labels={"team": "closed"})
        reader = server.user("auditor:claims-0", "auditor:claims-1", "auditor:s", "approver:claims-0")
        browser, file = console.sign_in(server.url, reader.token), folder.path.with_name("export")

        def claim():
            document = {"amount": chance.randrange(1, 10_000), "payee": f"Payee {chance.randrange(999)}"}
            names = {"target": f"claim-{chance.getrandbits(32)}", "labels": {"team": chance.choice("abcdefg")}}
            return json.dumps({"run": {"sheet": f"claims-{chance.randrange(4)}", "document": document} | names})

        def through_each(route, verb, page, query, *more):
            flags = [word for name, value in query.items() for word in (f"--{name}", value)]
            flags = flags[1:] if verb == "gate" else flags
            return (
                median_time(lambda: reader.get(route, params=query).raise_for_status(), 3),
                min(command(verb, *flags, *more, user=reader)[0] for _ in range(2)),
                median_time(lambda: browser.get(f"{page}?{urlencode(_without_format(query))}").raise_for_status(), 3),
            )

        def export(kind, **query):
            return "/v1/exports/runs", "export", f"/export/{kind}", {"format": kind, **query}, "--output", file

        works = {
            "List, by a rare label": ("/v1/runs", "runs", "/runs", {"label": "team=closed"}),
            "List, by a rare flag": ("/v1/runs", "runs", "/runs", {"flagged": "rare"}),
            "Inbox": ("/v1/inbox", "runs", "/review", {}, "--waiting-for-me"),
            "Gate": ("/v1/gate", "gate", "/gate", {"sheet": "s", "reference": DIGEST}),
            "Statistics, by label": ("/v1/stats", "stats", "/stats", {"by": "label:team"}),
            "Controls": ("/v1/controls", "controls", "/controls", {}),
            "CSV": export("csv"),
            "XLSX": export("xlsx"),
            "OSCAL": export("oscal"),
            "One sheet's bundle": export("bundle", sheet="claims-0"),
        }
        for size in sizes:
            batches = ("\n".join(claim() for _ in range(1_000)) for _ in range((size - filled) // 1_000))
            send(server.url, (post("/v1/batches", batch.encode(), team.ci.token) for batch in batches), 2)
            filled = size
            yield {work: through_each(*how) for work, how in works.items()}


def _without_format(query):
    return {name: value for name, value in query.items() if name != "format"}


def documents(postgres, *sizes):
    with fresh_folder(postgres) as folder, Process(folder, workers=None) as server:
        server.admin.register(sheet_of(*RECORD_RULES, slug="records"))
        server.admin.register(sheet_of({"id": "last", "expr": "matches(doc, 'N-4999 ')"}, slug="prose"))
        browser = console.sign_in(server.url, server.admin.token)

        def through_each(suffix, data):
            (file := folder.path.with_name(f"records.{suffix}")).write_bytes(data)
            slug, upload = "prose" if suffix == "txt" else "records", (file.name, data)

            def over_http():
                answer = server.admin.post("/v1/runs", files={"run": json.dumps({"sheet": slug}), "document": upload})
                assert answer.json()["score"] == 100, answer.text

            def in_console():
                browser.send_form("/submit", "/submit", {"file": upload}, sheet=slug).raise_for_status()

            typed = command("submit", slug, file, user=server.admin, codes=(0,))[0]
            return median_time(over_http, 1), typed, median_time(in_console, 1)

        for size in sizes:
            yield {suffix.upper(): through_each(suffix, data) for suffix, data in _files(size).items()}


def _files(size):
    chance, names = Random(size), ("number", "payee", "paid", "amount")
    rows = [
        (f"N-{n}", f"Payee {chance.randrange(999)}", f"2026-0{n % 9 + 1}-1{n % 7}", chance.randrange(1, 10**6) / 4)
        for n in range(size)
    ]
    pairs = [list(zip(names, cells, strict=True)) for cells in rows]
    csv.writer(table := io.StringIO()).writerows([names, *rows])
    with xlsxwriter.Workbook(book := io.BytesIO()) as workbook:
        tab = workbook.add_worksheet()
        for number, cells in enumerate([names, *rows]):
            tab.write_row(number, 0, cells)
    elements = "".join(f"<rows>{''.join(f'<{k}>{v}</{k}>' for k, v in record)}</rows>\n" for record in pairs)
    items = "".join("- " + "  ".join(f"{k}: {v}\n" for k, v in record) for record in pairs)
    texts = {
        "json": json.dumps({"rows": list(map(dict, pairs))}),
        "yaml": f"rows:\n{items}",
        "xml": f"<list>{elements}</list>",
        "csv": table.getvalue(),
        "txt": table.getvalue().replace(",", " "),
    }
    return {suffix: text.encode() for suffix, text in texts.items()} | {"xlsx": book.getvalue()}
