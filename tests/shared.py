"""Other people's test files, which live beside the checkout and are never copied into it."""

import os
from pathlib import Path

import pytest

PUBLIC = Path(os.environ.get("VERDICT_PUBLIC_FILES", Path(__file__).parents[2] / "shared" / "public"))


def public_file(name):
    """The path of a public sample or vector; the test is skipped where the folder is absent."""
    if not PUBLIC.is_dir():
        pytest.skip("the public samples and vectors are not here; set VERDICT_PUBLIC_FILES")
    return PUBLIC / name


def require(found, what):
    """Return `found`. Without it the test fails in CI, and is skipped with a plain reason elsewhere."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found
