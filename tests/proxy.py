"""The TLS proxy of deploy/Caddyfile, on loopback."""

import shutil
import ssl
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.faults.load import until
from tests.postgres import free_port
from tests.shared import require

CADDYFILE = Path(__file__).parents[1] / "deploy" / "Caddyfile"


@contextmanager
def behind_proxy(upstream, home):
    """Yields the proxy's address, and a TLS context that trusts its authority."""
    url, settings = f"https://localhost:{free_port()}", home / "Caddyfile"
    on_loopback = f"admin off\ndefault_bind 127.0.0.1\nhttp_port {free_port()}"
    settings.write_text(CADDYFILE.read_text().replace("admin off", on_loopback))
    environment = {"HOME": str(home), "VERDICT_DOMAIN": url.removeprefix("https://"), "VERDICT_UPSTREAM": upstream}

    def trust():
        with suppress(OSError, httpx.TransportError):
            trusted = ssl.create_default_context(cafile=home / ".local/share/caddy/pki/authorities/local/root.crt")
            httpx.get(f"{url}/healthz", verify=trusted)
            return trusted

    command = [require(shutil.which("caddy"), "caddy"), "run", "--config", settings]
    with subprocess.Popen(command, env=environment) as process:
        try:
            yield url, until(trust)
        finally:
            process.terminate()
