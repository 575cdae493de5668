"""The typed client."""

import socket
import threading
from decimal import Decimal

import pytest
from msgspec.structs import replace

from api.client import Client
from ledger.errors import Conflict, Forbidden, Unavailable, Unproven
from sheets.errors import Invalid
from tests.postgres import free_port
from tests.site import CLEAN, MEMO, folder_flags, sheet_of, verdict


def test_a_write_whose_answer_is_lost_is_retried_and_appended_once(lite):
    port = int(lite.url.rpartition(":")[2])

    def relay(listener):
        for deliver in (False, True):
            with listener.accept()[0] as caller, socket.create_connection(("127.0.0.1", port)) as server:
                request = b""
                while not request.endswith(b"}}"):
                    request += caller.recv(65_536)
                server.sendall(request.replace(b"keep-alive", b"close"))
                answer = server.makefile("rb").read()
                caller.sendall(answer if deliver else b"")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, args=(listener,), daemon=True).start()
        with Client(f"http://127.0.0.1:{listener.getsockname()[1]}", lite.admin.token) as client:
            report = client.submit(MEMO, {"claims": [], "deal": {}})
    assert lite.size() == report.receipt.position == 13


def test_refusals_come_back_as_the_errors_that_they_were(lite):
    with lite.admin.typed() as client:
        report = client.submit(MEMO, CLEAN)
        with pytest.raises(Forbidden):
            client.decide(report.id, "approve", report.basis)
        with pytest.raises(Conflict) as refusal:
            client.decide(report.id, "reject", bytes(32), "stale")
        assert refusal.value.field == "basis"
        with pytest.raises(Invalid):
            client.run("../principals")
    with pytest.raises(Unavailable, match="no answer"):
        Client(f"http://127.0.0.1:{free_port()}", "token", patience=0).me()


def test_decimals_reach_the_engine_exactly(lite):
    lite.admin.register(sheet_of({"id": "gate", "expr": "x >= 1.2"}))
    with lite.admin.typed() as client:
        assert client.submit("s", {"x": Decimal("1.19999999999999999999")}).score == 0


def test_receipts_are_checked_against_the_pinned_key_across_a_rotation(lite):
    with lite.admin.typed(key=lite.key()) as client:
        first = client.submit(MEMO, CLEAN).receipt
        assert verdict("rotate-key", *folder_flags(lite.folder)).exit_code == 0
        second = client.submit(MEMO, CLEAN).receipt
        client.check_receipt(first)
        for forged in (replace(first, leaf_hash=second.leaf_hash), replace(second, checkpoint=first.checkpoint)):
            with pytest.raises(Unproven):
                client.check_receipt(forged)
    stranger = "example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k"
    with lite.admin.typed(key=stranger) as client, pytest.raises(Unproven, match="not signed by"):
        client.submit(MEMO, CLEAN)
