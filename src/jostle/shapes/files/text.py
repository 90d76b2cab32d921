"""Splits the text formats into lines of words, however their files were saved."""

import codecs
import io
import re
import reprlib
from collections.abc import Iterator

UTF16_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
_COMMENT = re.compile(r"(?<!\d\.)#.*")  # Old Windows programs write NaN as 1.#QNAN, which is no comment.


def decoded(content: bytes) -> str:
    """Decode a file. Only names and comments go beyond ASCII, so other encodings do no harm."""
    encoding = "utf-16" if content.startswith(UTF16_MARKS) else "utf-8-sig"
    return content.decode(encoding, "replace").rstrip("\0\x1a")


def statements(content: bytes) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the words of each line that has any. A backslash continues a line."""
    begun: list[str] = []
    for number, line in enumerate(io.StringIO(decoded(content), newline=None), 1):
        if "#" in line:
            line = _COMMENT.sub("", line)
        if "\\" in line and line.rstrip().endswith("\\"):
            begun += line.rstrip()[:-1].split()
        elif words := begun + line.split():
            yield number, words
            begun = []
    if begun:
        yield number, begun


def misread(number: int, words: list[str], expected: str) -> ValueError:
    """Make the error for a line that does not hold what it should."""
    return ValueError(f"line {number} must have {expected}, got {reprlib.repr(' '.join(words))}")


def point(number: int, words: list[str], first: int) -> tuple[float, float, float]:
    """Read three coordinates of a line, from the word `first` on."""
    try:
        return float(words[first]), float(words[first + 1]), float(words[first + 2])
    except (ValueError, IndexError):
        raise misread(number, words, "three numbers, written like 0.25 or 1e-3") from None
