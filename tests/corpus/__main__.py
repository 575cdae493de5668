"""Check the corpus under this Python. With `record`, write the results of scoring version 2 instead."""

import json
import sys

from tests.corpus.checks import CHECKS, RESULTS, results

if sys.argv[1:] == ["record"]:
    RESULTS.write_text(json.dumps(results(), indent=1) + "\n", encoding="utf-8")
else:
    for check in CHECKS:
        check()
        print(f"Python {sys.version.split()[0]}: {check.__name__.replace('_', ' ')}")
