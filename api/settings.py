"""How a server is set up."""

from dataclasses import dataclass

from ledger.folder import Folder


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
