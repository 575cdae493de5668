"""The manual's tables that are made from the code and the fixtures. `python -m tests.docs.generated` rewrites them."""

import json
import re
from pathlib import Path

import click

from api.cli.main import main
from api.http.openapi import operations
from api.http.router import api_router
from projections.wording import figure
from tests.site import CASES

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FILTER = ["--sheet", "--verdict", "--review", "--target", "--reference", "--from", "--to"]
FILTER += ["--superseded", "--no-superseded", "--label", "--flagged"]
COMMON = {"--url", "--token", "--json", "--data", "--database", "--key-file"}


def examples():
    yield "Case", "Verdict", "Score", "Readiness", "Uncapped", "Coverage", "Range"
    for case in map(json.loads, (CASES / "readiness" / "runs.jsonl").read_text().splitlines()):
        expected, ready = case["expected"], case["expected"]["readiness"]
        shown = ready["display"] != "insufficient_evidence"
        spread = " to ".join(map(figure, ready["range"].values())) if shown else ""
        uncapped = figure(ready["uncapped"]) if ready["cap_reasons"] else ""
        yield (
            case["name"],
            expected["verdict"],
            figure(expected["score"]),
            ready["text"],
            uncapped,
            figure(ready["coverage"]),
            spread,
        )


def routes():
    yield "Route", "Does", "Roles"
    for endpoint in operations(api_router()):
        yield (
            f"`{endpoint.method} {endpoint.path}`",
            endpoint.description,
            ", ".join(endpoint.roles) or "any",
        )


def leaves(group=main, prefix=""):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield from (
            leaves(command, f"{prefix}{name} ") if isinstance(command, click.Group) else [(prefix + name, command)]
        )


def commands():
    yield "Command", "Does", "Options"
    for name, command in leaves():
        arguments = command.collect_usage_pieces(click.Context(command))[1:]
        options = [flag for p in command.params if isinstance(p, click.Option) for flag in p.opts + p.secondary_opts]
        filters = ["The filter"] if set(FILTER) <= set(options) else []
        own = [f"`{flag}`" for flag in options if flag not in COMMON and not (filters and flag in FILTER)]
        usage = " ".join([name, *(piece.replace("|", "\\|") for piece in arguments)])
        yield f"`{usage}`", " ".join(command.help.split("\n\n")[0].split()), ", ".join(filters + own)


def regenerated(text):
    def table(found):
        header, *rows = ["| " + " | ".join(cells) + " |\n" for cells in globals()[found[2]]()]
        return f"{found[1]}{header}|{'---|' * header.count('| ')}\n{''.join(rows)}{found[3]}"

    return re.sub(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", table, text, flags=re.DOTALL)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(regenerated(page.read_text()))
