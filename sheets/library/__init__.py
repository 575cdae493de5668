"""Ready-made sheets, each in a folder named for its slug, with samples to try it on."""

from importlib import resources

from sheets.errors import Invalid, did_you_mean, quoted


def names() -> list[str]:
    """The slugs of the sheets, in alphabetical order."""
    return sorted(folder.name for folder in resources.files(__name__).iterdir() if (folder / "sheet.yaml").is_file())


def files(name: str) -> dict[str, bytes]:
    """`sheet.yaml` and the samples of one sheet, by file name."""
    if name not in names():
        raise Invalid(f"the library has no sheet {quoted(name)}{did_you_mean(name, names())}")
    found = sorted((resources.files(__name__) / name).iterdir(), key=lambda file: file.name)
    return {file.name: file.read_bytes() for file in found}
