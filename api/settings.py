"""How a server is set up."""

import re
from dataclasses import dataclass, field

from api.notices.destinations import Destination
from api.witnessing.observers import Observer
from ledger.storage.folder import Folder
from sheets.errors import Invalid, quoted


@dataclass(frozen=True)
class OpenID:
    """The organisation's OpenID provider, and this ledger's client there. A public client has no secret."""

    issuer: str
    client_id: str
    client_secret: str | None = field(default=None, repr=False)
    enrol_domains: tuple[str, ...] = ()
    """Whoever has a verified e-mail address at one of these becomes a person with no role by signing in."""

    def __post_init__(self) -> None:
        if not is_private_channel(self.issuer):
            raise Invalid("must be an https URL; plain http is for loopback only", "--oidc-issuer")
        if not self.client_id:
            raise Invalid("is required with --oidc-issuer", "--oidc-client-id")
        for domain in self.enrol_domains:
            if not re.fullmatch(r"[a-z0-9-]+(\.[a-z0-9-]+)+", domain):
                raise Invalid(f"{quoted(domain)} is not a whole domain, like example.com", "--oidc-enrol-domains")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """All that `verdict serve` is told. It is handed to each worker process."""

    folder: Folder
    host: str = "127.0.0.1"
    port: int = 8000
    workers: int = 1
    origin: str | None = None
    standby: str | None = None
    trusted_proxies: str = "127.0.0.1,::1"
    log_requests: bool = True
    public_url: str | None = None
    """Where browsers reach the console. Without it, each request's own scheme and host are used."""
    openid: OpenID | None = None
    observers: tuple[Observer, ...] = ()
    """The witnesses and the timestamp authority that are offered each checkpoint."""
    destinations: tuple[Destination, ...] = ()
    """Where notices go."""
    demo_secret: str | None = field(default=None, repr=False)
    """Set by `verdict demo` alone. Whoever holds it may sign in as any of the demo's people."""

    def __post_init__(self) -> None:
        if self.public_url and not re.fullmatch(r"https?://[A-Za-z0-9.:\[\]_-]+", self.public_url):
            raise Invalid("must be a scheme and a host with no path, like https://ledger.example.com", "--public-url")
        if self.destinations and not self.public_url and self.host in ("", "0.0.0.0", "::"):
            raise Invalid("is required with --notices on this --host, for the links in them", "--public-url")

    @property
    def console_url(self) -> str:
        """Where the links in notices lead."""
        return self.public_url or address(self.host, self.port)


def address(host: str, port: int) -> str:
    """The URL of a server that listens there."""
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def is_private_channel(url: str) -> bool:
    """Whether what is sent to this address is encrypted, or never leaves the machine."""
    return re.match(r"https://[^/\s]|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/|$)", url) is not None
