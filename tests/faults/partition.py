"""The partition itself. It runs inside a network namespace of its own, and puts one node in a second.

this namespace: PostgreSQL, a node, the clients  -- link `data` --  the other: a node
                                                 -- link `web`  --
"""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

from ledger.storage.folder import Folder
from tests.faults.load import Load, answers, times, until
from tests.postgres import Postgres
from tests.site import MEMO_SHEET, Process

HERE, THERE = {"data": "10.7.1.1", "web": "10.7.2.1"}, {"data": "10.7.1.2", "web": "10.7.2.2"}
LOCK_IS_THERE = f"SELECT 1 FROM pg_stat_activity WHERE client_addr = '{THERE['data']}' AND backend_xid IS NOT NULL"


def namespace_of(pid):
    return Path(f"/proc/{pid}/ns/net").readlink()


def ip(words, enter=None):
    subprocess.run(["ip", *words.split()], check=True, preexec_fn=enter)


def main(scratch, other):
    def enter():
        assert ctypes.CDLL(None).setns(os.open(f"/proc/{other}/ns/net", os.O_RDONLY), 0) == 0

    def cut():
        """Frames go to an address that nobody has, so neither end hears of any failure."""
        ip(f"neighbour replace {THERE['data']} dev data lladdr 02:00:00:00:00:01")
        ip(f"neighbour replace {HERE['data']} dev data lladdr 02:00:00:00:00:01", enter)

    def heal():
        ip(f"neighbour delete {THERE['data']} dev data")
        ip(f"neighbour delete {HERE['data']} dev data", enter)

    ip("link set lo up")
    for link in HERE:
        ip(f"link add {link} type veth peer name {link} netns {other}")
        for addresses, side in (HERE, None), (THERE, enter):
            ip(f"address add {addresses[link]}/24 dev {link}", side)
            ip(f"link set {link} up", side)

    cluster = Postgres(f"listen_addresses=127.0.0.1,{HERE['data']}")
    with (cluster.data / "pg_hba.conf").open("a") as access:
        access.write(f"host all all {THERE['data']}/32 trust\n")
    with cluster, Process(Folder(scratch / "near", cluster.url)) as near:
        near.admin.register(MEMO_SHEET)
        folder = Folder(
            shutil.copytree(near.folder.path, scratch / "far"), cluster.url.replace("127.0.0.1", HERE["data"])
        )
        with Process(folder, "--host", THERE["web"], preexec_fn=enter) as far, Load(far) as far_load:
            for _ in range(times(1, 5)):
                # The worst moment is while the far node holds the write lock.
                until(lambda: cut() or cluster.sql(LOCK_IS_THERE) or heal() or not far_load.advance(3))
                with Load(near) as near_load:
                    assert answers(far.url, "/healthz", 200)
                    acknowledged = len(far_load.receipts)
                    assert answers(far.url, "/readyz", 503)
                    assert len(far_load.receipts) == acknowledged
                heal()
                far_load.advance()
                near_load.check()
        assert far_load.failures["503"]
        far_load.check(near.folder)


if __name__ == "__main__":
    assert namespace_of("self") != namespace_of(os.getppid()), "run this under `unshare --net`"
    with subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE) as holder:
        until(lambda: namespace_of(holder.pid) != namespace_of("self"))
        main(Path(sys.argv[1]), holder.pid)
