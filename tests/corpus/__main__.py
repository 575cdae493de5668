"""Record the results of scoring version 2: `python -m tests.corpus`."""

import json

from tests.corpus.test_corpus import RESULTS, results

RESULTS.write_text(json.dumps(results(), indent=1) + "\n", encoding="utf-8")
