"""The manual's examples run, and its tables say what the code does.

A `console` block runs in a shell against the demo, and each line of output that it shows must appear, with `…` for
anything. A `python` block runs as it is. In an `sh` block, each `verdict` command must exist and take those options.
Examples of what should work on Windows run under the stand-in for it.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from api.cli.main import POSIX_COMMANDS
from api.operations.demo import prepare_demo
from ledger.domain import events
from ledger.storage.folder import Folder
from sheets import limits
from sheets.language.parsing import parse_sheet
from tests.docs.generated import PAGES, ROOT, leaves, regenerated
from tests.releasing import TOOLS, tool
from tests.site import Site
from tests.windows.environment import AS_ON_WINDOWS

COMMANDS = dict(leaves())
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(text, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return [(language, block) for language, block in found if language in languages]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    prepare_demo(folder := Folder(tmp_path_factory.mktemp("manual") / "verdict-demo"))
    return folder.path


def runs_on_windows(command):
    words = command.split()
    return words[0] == "verdict" and words[1] not in POSIX_COMMANDS and "--data" not in words


class Shell:
    """Keeps the folder and the variables from one command to the next, and the last ids as RUN and WAIVER."""

    def __init__(self, folder, url):
        self.folder, self.run, self.waiver = folder, "RUN", "WAIVER"
        self.environment = os.environ | {
            "VERDICT_URL": url,
            "PATH": f"{Path(sys.executable).parent}:{TOOLS / 'cosign' / 'bin'}:{os.environ['PATH']}",
        }

    def do(self, command):
        if command.startswith("cd "):
            self.folder /= command[3:]
        elif command.startswith("export "):
            self.environment.update([command[7:].split("=")])
        else:
            command = command.replace("WAIVER", self.waiver)
            done = self.start(re.sub(r"\bRUN\b", self.run, command), shell=True, windows=runs_on_windows(command))
            if command.startswith(("verdict submit", "verdict runs")):
                self.run = re.search(r"[0-9a-f]{8}-[0-9a-f-]{27}", done.stdout)[0]
            if command.startswith("verdict waiver request"):
                self.waiver = re.search(r"w_[0-9a-f]+", done.stdout)[0]
            return done
        return subprocess.CompletedProcess(command, 0, "")

    def start(self, command, windows=False, **how):
        environment = self.environment | (AS_ON_WINDOWS if windows else {})
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(command, cwd=self.folder, env=environment, text=True, **streams, **how)


def lessons():
    """What a reader follows from the start: a page, or one guide of the quick start."""
    for page in PAGES:
        text = page.read_text()
        for part in re.split(r"^(?=## )", text, flags=re.MULTILINE) if page.name == "quickstart.md" else [text]:
            if blocks(part, "console", "python"):
                yield pytest.param(part, id=f"{page.name}: {part.partition(chr(10))[0].strip('# ')}")


@pytest.mark.parametrize("lesson", list(lessons()))
def test_the_examples_run(lesson, demo, tmp_path):
    data = shutil.copytree(demo, tmp_path / demo.name)
    (tmp_path / "deploy").symlink_to(ROOT / "deploy")
    if "$ cosign " in lesson:
        tool("cosign")
    with Site(Folder(data)) as site:
        shell = Shell(tmp_path, site.url)
        for language, text in blocks(lesson, "console", "python"):
            if language == "python":
                done = shell.start([sys.executable, "-c", text], windows="api.client" in text)
                assert done.returncode == 0, done.stdout
                continue
            for command, *shown in (
                example.splitlines() for example in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]
            ):
                done = shell.do(command)
                gate = command.startswith(("verdict submit", "verdict check", "verdict add"))
                assert done.returncode in ((2,) if "Error:" in "".join(shown) else (0, gate)), (command, done.stdout)
                for line in shown:
                    assert re.search(
                        "^" + ".*".join(map(re.escape, line.split("…"))) + "$", done.stdout, re.MULTILINE
                    ), (line, done.stdout)


@each_page
def test_every_command_that_is_named_exists_with_those_options(page):
    lines = [line for _, text in blocks(page.read_text(), "sh") for line in text.replace("\\\n", " ").splitlines()]
    mentions = [line for line in lines if line.startswith("verdict ")] + re.findall(
        r"`(verdict [a-z][^`]*)`", page.read_text()
    )
    for mention in mentions:
        words = shlex.split(mention, comments=True)[1:]
        command = next(filter(None, (COMMANDS.get(" ".join(words[:count])) for count in (3, 2, 1))), None)
        assert command or any(name.startswith(f"{words[0]} ") for name in COMMANDS), mention
        known = {
            flag
            for parameter in (command.params if command else ())
            for flag in parameter.opts + parameter.secondary_opts
        }
        assert {word for word in words if word.startswith("--")} <= known | {"--help"}, mention


@each_page
def test_generated_tables_are_current_and_links_lead_somewhere(page):
    text = page.read_text()
    assert regenerated(text) == text, "run python -m tests.docs.generated"
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_example_sheet_registers():
    assert len(parse_sheet(blocks((ROOT / "docs" / "sheets.md").read_text(), "yaml")[0][1].encode()).sheet.rules) == 4


def test_every_event_is_described_with_its_fields():
    rows = dict(re.findall(r"^\| `([A-Z]\w+)` \|([^|]*)\|", (ROOT / "docs" / "formats.md").read_text(), re.MULTILINE))
    own = {kind.__name__: set(kind.__struct_fields__) - set(events.Event.__struct_fields__) for kind in events.EVENTS}
    assert {name: set(re.findall(r"`(\w+)`", fields)) for name, fields in rows.items()} == own


def test_every_limit_is_stated():
    stated = (ROOT / "docs" / "api.md").read_text().partition("## Limits")[2]
    figures = {name: value for name, value in vars(limits).items() if type(value) is int} | {
        "BODY_BYTES": limits.BODY_BYTES >> 20
    }
    assert [name for name, value in figures.items() if f" {value:,} " not in stated] == []
