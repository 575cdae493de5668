"""A run's labels, which a submitter sends as names with values, or as a list."""

Labels = dict[str, str] | list[str] | None


def labels_of(labels: Labels) -> dict[str, str]:
    """By name. An item of a list is `NAME=VALUE`, or a name whose value is empty."""
    if isinstance(labels, dict):
        return labels
    values: dict[str, list[str]] = {}
    for name, _, value in (label.partition("=") for label in labels or ()):
        values.setdefault(name, []).append(value)
    return {name: ", ".join(given) for name, given in values.items()}


def has_label(labels: Labels, wanted: str) -> bool:
    """Whether there is a label of this name, or with `NAME=VALUE` one that has this value."""
    written = [f"{name}={value}" for name, value in labels.items()] if isinstance(labels, dict) else labels or ()
    return wanted in written or wanted in labels_of(labels)
