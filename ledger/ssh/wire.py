"""SSH's encoding of values (RFC 4251, section 5): a string is its length in four bytes, then its bytes."""

from sheets.errors import Invalid


def strings(*values: bytes | str) -> bytes:
    """Strings, end to end."""
    encoded = (value.encode() if isinstance(value, str) else value for value in values)
    return b"".join(len(value).to_bytes(4) + value for value in encoded)


def integer(value: int) -> bytes:
    """A positive number, as the string that the RFC calls an mpint."""
    return strings(value.to_bytes(value.bit_length() // 8 + 1))


class Reader:
    """Takes values off the front of some bytes. `what` names them in a refusal."""

    def __init__(self, data: bytes, what: str) -> None:
        self._data, self._what = data, what

    def take(self, count: int) -> bytes:
        """So many bytes."""
        if count > len(self._data):
            raise Invalid(f"the {self._what} is cut short")
        taken, self._data = self._data[:count], self._data[count:]
        return taken

    def string(self) -> bytes:
        """A string."""
        return self.take(int.from_bytes(self.take(4)))

    def name(self) -> str:
        """A string that names something."""
        return self.string().decode("ascii", "replace")

    def integer(self) -> int:
        """A positive number. It has one spelling, so that a key has one fingerprint."""
        value = int.from_bytes(spelt := self.string())
        if integer(value) != strings(spelt):
            raise Invalid(f"the {self._what} holds a malformed number")
        return value

    def finish(self) -> None:
        """Refuse whatever is left over."""
        if self._data:
            raise Invalid(f"the {self._what} has bytes left over")
