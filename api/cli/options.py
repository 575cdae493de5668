"""Options that several commands share, and reading the files that they name."""

import re
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from ledger.domain.run import Review
from ledger.errors import Unproven
from ledger.tlog.notes import from_base64
from projections.scoring import Verdict
from projections.summary import RunFilter
from sheets import limits
from sheets.errors import Invalid, TooLarge, quoted

if TYPE_CHECKING:
    from api.calls.signing import Sign
    from api.client import Client

Command = Callable[..., Any]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, as HTTP returns it.")
as_of = click.option("--at", metavar="POINT", help="As of a log position, a date or a time.")
needs_reason = click.option("--reason", required=True, help="Why. It is recorded.")


def read_basis(text: str) -> bytes:
    """The value of --basis."""
    try:
        return from_base64(text)
    except Unproven as error:
        raise click.BadParameter(error.cause, param_hint="--basis") from None


def read_file(path: Path) -> bytes:
    """A whole file that is within the limit of a request."""
    with path.open("rb") as file:
        data = file.read(limits.BODY_BYTES + 1)
    if len(data) > limits.BODY_BYTES:
        raise TooLarge(f"the file is over the limit of {limits.BODY_BYTES // 2**20} MB", str(path))
    return data


def read_text(path: Path) -> str:
    """A text file, with plain newlines however it was saved."""
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid("the file is not UTF-8 text", str(path)) from None


def text_or_file(value: str) -> str:
    """A token or key that is given as itself, or as the name of a file that holds it."""
    if value and len(value) < 255 and Path(value).exists():
        return read_text(Path(value)).strip()
    if re.fullmatch(r"[^+]*[./][^+]*", value):
        raise Invalid(f"there is no file {quoted(value)}")
    return value.strip()


class Duration(click.ParamType[timedelta]):
    """A length of time, like 90s, 15m, 1h or 2d. A bare number is seconds."""

    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> timedelta:
        units = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3_600, "d": 86_400}
        found = re.fullmatch(r"([0-9]{1,9}) ?([a-z]*)", str(value).strip().lower())
        if not found or found[2] not in units or (seconds := int(found[1]) * units[found[2]]) > 36_500 * 86_400:
            self.fail(f"{quoted(str(value))} is not a length of time like 90s, 15m, 1h or 2d", param, ctx)
        return timedelta(seconds=seconds)


def server_options(command: Command) -> Command:
    """Add --url and --token."""
    url = setting("--url", default="http://127.0.0.1:8000", help="The server.")
    return url(setting("--token", help="Your token, or a file that holds it.")(command))


def with_client(command: Command) -> Command:
    """Add --url and --token, and pass the command a `client`. A `key` option, if it has one, pins the client."""

    @server_options
    @wraps(command)
    def connected(url: str, token: str | None, key: str | None = None, **options: Any) -> None:
        with connect(url, token, key) as client:
            command(client, **options)

    return connected


def connect(url: str, token: str | None, key: str | None = None) -> "Client":
    """A client for a command."""
    from api.client import Client

    if not token:
        raise Invalid("give --token or set VERDICT_TOKEN; the first one is in admin.token in the data folder", "token")
    return Client(url, text_or_file(token), key=key and text_or_file(key), patience=5)


def principal_id(client: "Client", who: str) -> str:
    """The id of a principal that is given by id or by name."""
    found = [principal.id for principal in client.principals().items if who in (principal.id, principal.name)]
    if len(found) != 1:
        raise Invalid(f"{len(found) or 'no'} principals have the name or id {quoted(who)}; see `verdict user list`")
    return found[0]


def signs(command: Command) -> Command:
    """Add --sign, and pass the command a function that signs, or None."""

    def signer(_: click.Context, __: click.Parameter, file: Path | None) -> "Sign | None":
        if file is None:
            return None
        from api.calls.ssh import SshSigner

        return SshSigner(file)

    about = "Sign with this SSH key of yours: the private key, or the .pub file of one in the agent."
    return setting("--sign", type=FILE, callback=signer, help=about)(command)


def with_filter(command: Command) -> Command:
    """Add the options that choose runs, and pass the command the filter as `chosen`."""

    @click.option("--sheet", help="A slug, slug@version, or a pattern such as 'credit-*'.")
    @click.option("--verdict", type=click.Choice(get_args(Verdict), case_sensitive=False))
    @click.option("--review", type=click.Choice(get_args(Review), case_sensitive=False))
    @click.option("--target", help="What was assessed.")
    @click.option("--reference", help="The submitter's own id.")
    @click.option("--from", "start", metavar="DATE", help="Submitted on or after a date or time.")
    @click.option("--to", "end", metavar="DATE", help="Submitted on or before a date or time.")
    @click.option("--superseded/--no-superseded", default=None, help="Only superseded runs, or only current ones.")
    @click.option("--label", multiple=True, metavar="NAME=VALUE", help="With this label, or name alone. It may repeat.")
    @click.option("--flagged", metavar="RULE", help="With a flag on this rule.")
    @click.option("--search", metavar="TEXT", help="With this in the target or the reference, in any letter case.")
    @wraps(command)
    def filtered(*arguments: Any, **options: Any) -> None:
        names = ("sheet", "verdict", "review", "target", "reference", "start", "end", "superseded", "flagged", "search")
        chosen = RunFilter(**{name: options.pop(name) for name in names}, label=list(options.pop("label"))).as_asked()
        command(*arguments, chosen=chosen, **options)

    return filtered


def with_folder(default: str | None = "verdict-data") -> Callable[[Command], Command]:
    """Add the options that say where a ledger lives, and pass the command a `folder`."""

    def decorate(command: Command) -> Command:
        @setting("--data", type=click.Path(file_okay=False, path_type=Path), default=default, help="The data folder.")
        @setting("--database", metavar="URL", help="A PostgreSQL URL. Without it, SQLite in the data folder.")
        @setting("--key-file", type=NEW_FILE, help="The signing key, if it is not in the data folder.")
        @wraps(command)
        def located(data: Path | None, database: str | None, key_file: Path | None, **options: Any) -> None:
            from ledger.storage.folder import Folder

            command(Folder(data, database or None, key_file) if data else None, **options)

        return located

    return decorate


def setting(flag: str, **details: Any) -> Callable[[Command], Command]:
    """An option that a `VERDICT_…` variable can give too."""
    variable = f"VERDICT_{flag[2:].upper().replace('-', '_')}"
    return click.option(flag, envvar=variable, show_envvar=True, show_default=True, **details)
