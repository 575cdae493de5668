"""The entry point. A command's module is imported only when it runs, so that the program starts at once."""

import atexit
import gc
import os
import sys
from importlib import import_module
from io import TextIOWrapper
from typing import Any

import click

from api.cli.terminal import inert

_SECTIONS = {
    "With nothing but files": {
        "check": ("check", "Decide and score a document or a tool's report, recording nothing"),
        "sheet": ("sheets", "Lint, draft, register, list, compare and backtest sheets"),
        "verify": ("verify", "Verify a bundle offline, or a whole ledger"),
        "witness": ("witness", "Cosign a ledger's checkpoints, from outside its operator's reach"),
    },
    "With a server": {
        "submit": ("submit", "Record a run, and exit by its result"),
        "add": ("adding", "Add tools' reports to a run"),
        "import": ("importing", "Record many runs from JSON Lines"),
        "runs": ("runs", "List runs, or follow them as they happen"),
        "show": ("runs", "Show a run's report"),
        "replay": ("runs", "Show how a verdict was reached"),
        "compare": ("comparing", "Compare two runs"),
        "history": ("comparing", "Show a target's runs over time"),
        "settle": ("reviewing", "Settle a checklist rule, or correct an outcome"),
        "approve": ("reviewing", "Approve a run"),
        "reject": ("reviewing", "Reject a run"),
        "escalate": ("reviewing", "Pass a run on for another's decision"),
        "withdraw": ("reviewing", "Take back your decision"),
        "waiver": ("waivers", "Request, grant, revoke and list waivers of findings"),
        "gate": ("releasing", "Ask whether a commit or digest may ship, and attest it"),
        "controls": ("figures", "Count a period's runs by control"),
        "stats": ("figures", "Give verdicts, scores and time to approval, in groups"),
        "export": ("exporting", "Export runs as a table, OSCAL, a PDF or an evidence bundle"),
        "sample": ("exporting", "Draw a reproducible audit sample, with its bundles"),
        "exceptions": ("exporting", "List what an auditor should look at"),
        "notices": ("notices", "Show how far each destination of notices has come"),
        "log": ("monitoring", "Print the key, the checkpoint, an entry or its proof"),
        "monitor": ("monitoring", "Watch that history is never rewritten or backdated"),
        "user": ("people", "Add, list and change people and services"),
        "token": ("people", "Issue, list and revoke tokens and sign-in links"),
        "access": ("access", "Review who held which role and credential, or what changed"),
        "hold": ("retention", "Place, list and release legal holds"),
        "erase": ("retention", "Erase a run's content or a person's name"),
    },
    "With the data folder": {
        "serve": ("serving", "Run the server, creating the ledger on first start"),
        "demo": ("serving", "Run the server on a ledger full of examples"),
        "init": ("operations", "Create the tables and the key without serving"),
        "rebuild": ("operations", "Rebuild the run index from events"),
        "backup": ("operations", "Copy the ledger while it runs"),
        "restore": ("operations", "Put a backup in place, after verifying it"),
        "migrate": ("operations", "Move from SQLite to PostgreSQL"),
        "rotate-key": ("operations", "Hand over to a new signing key"),
        "record-restore": ("operations", "Record that history was given up, so that writes resume"),
        "correct-clock": ("operations", "Go back to true times after entries were dated in the future"),
        "recover-admin": ("operations", "Make a new admin when every admin token is lost"),
    },
}
_MODULES = {name: module for section in _SECTIONS.values() for name, (module, _) in section.items()}
POSIX_COMMANDS = ("witness", *_SECTIONS["With the data folder"])
"""Those that serve, or that open a data folder. Every other command must work on Windows."""


class _Commands(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        # Windows would write in a code page with CRLF, which breaks signed text, and click would expand `*`, `~` and
        # variables there even inside a quoted reason.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors=stream.errors, newline="\n")
        # Imports and big inputs make many objects and few cycles, and by default much of the time goes on looking for
        # some: as they are made, and again at exit.
        gc.set_threshold(100_000, 20, 100)
        atexit.register(gc.freeze)
        return super().main(*arguments, **{"windows_expand_args": False, **options})

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        if cmd_name in POSIX_COMMANDS:
            from ledger.storage.locks import require_posix

            require_posix(f"verdict {cmd_name}")
        # httpx would load a command line of its own, with rich and pygments, which takes a tenth of a command's time.
        sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
        declared = vars(import_module(f"api.cli.{_MODULES[cmd_name]}"))
        command: click.Command = declared.get(f"{cmd_name.replace('-', '_')}_command") or declared[f"{cmd_name}_group"]
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(14), summary) for name, (_, summary) in section.items()])

    def invoke(self, ctx: click.Context) -> object:
        from ledger.errors import Unproven
        from sheets.errors import VerdictError

        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(141)
        except (VerdictError, OSError) as error:
            failed = isinstance(error, Unproven)
            cause = (
                f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
            )
            click.echo(f"{click.style('FAILED' if failed else 'Error', 'red', bold=True)}: {inert(cause)}", err=True)
            ctx.exit(1 if failed else 2)


@click.group(
    "verdict", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="verdict-ledger")
@click.option("--url", help="The server, for the commands that need one.")
@click.option("--token", help="Your token, or a file that holds it.")
def main(url: str | None, token: str | None) -> None:
    """An audit ledger whose verdicts an outsider can recompute offline.

    Exit codes: 0 fine; 1 the check did not hold; 2 bad input or usage; 3 (verify) something could not be checked.
    """
    os.environ.update({f"VERDICT_{name}": value for name, value in (("URL", url), ("TOKEN", token)) if value})
