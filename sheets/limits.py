"""How large an input may be. docs/api.md lists the same figures."""

import re

from sheets.errors import Invalid

BODY_BYTES = 64 * 1024 * 1024
NESTING = 100
OUTCOMES = 200_000
RUN_TEXT_BYTES = 64_000_000
COMMAND_CONTENT_BYTES = 150_000_000
BATCH_RUNS = 1_000
BATCH_OUTCOMES = 500_000
LABELS = 20
AUTHORS = 1_000
ALIASES = 100
ALIAS_CHARS = 320
ATTACHMENTS = 100
DOCUMENTS = 20
REPORTS = 10_000
SUBCHECKS = 100
REASON_CHARS = 10_000
RULES = 20_000
EXPRESSION_CHARS = 4_000
IDENTIFIER_CHARS = 2_000
NUMBER_DIGITS = 400
NUMBER_EXPONENT = 400

CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def check_identifier(text: str, field: str) -> None:
    """Refuse text that cannot stand in an entry for good: a rule, subject, target, reference or label."""
    if len(text) > IDENTIFIER_CHARS:
        raise Invalid(f"is {len(text):,} characters long; the limit is {IDENTIFIER_CHARS:,}", field)
    if not text.isprintable() and (found := CONTROL_CHARACTER.search(text)):
        raise Invalid(f"holds the control character U+{ord(found[0]):04X}", field)
