"""Record scoring version 1: `python -m tests.corpus.make PATH/TO/verdict NAME` writes version-1/NAME.zip.

That is the `verdict` of commit b354992, on the platform that NAME gives. `sure` holds the cases that no platform moves.
`forged` needs a copy of it that records each failure of the rule `lie` as a pass.
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from ledger.storage.folder import Folder
from tests import site
from tests.corpus.cases import SURE, UNSURE, case
from tests.corpus.test_corpus import HERE, KEY

site.VERDICT, name = sys.argv[1:]
FORGED = [case([{"expr": "filled(note)"}, {"id": "lie", "expr": "n > 1"}], {"note": "🩷", "n": 0})]
cases = {"sure": SURE.values(), "forged": FORGED}.get(name, UNSURE.values())

with TemporaryDirectory() as scratch:
    folder = Folder(Path(scratch))
    folder.key_path.write_text(KEY.private_text() + "\n")
    with site.Process(folder, cwd=scratch) as server:
        for number, (sheet, file, is_document) in enumerate(cases):
            slug = f"case-{number}"
            server.admin.post("/v1/sheets", json=json.loads(sheet) | {"slug": slug})
            if is_document:
                answer = server.admin.post(
                    "/v1/runs", content=b'{"sheet": "%s", "document": %s}' % (slug.encode(), file)
                )
            else:
                answer = server.admin.post("/v1/runs", files={"run": json.dumps({"sheet": slug}), "file": file})
            print(slug, answer.status_code)
        flags = "--url", str(server.admin.base_url), "--token", server.admin.token
        subprocess.run(
            [site.VERDICT, "export", "-o", HERE / "version-1" / f"{name}.zip", *flags], check=True, cwd=scratch
        )
