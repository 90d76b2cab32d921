"""XML elements that know their file and line, so that every error can name them."""

from __future__ import annotations

import math
import re
import reprlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn
from xml.parsers import expat

import numpy as np

from jostle.checks import Floats, quaternion
from jostle.constants import MAX_FILE_NODES, MAX_FILE_NUMBER, MAX_XML_DEPTH
from jostle.errors import FormatError
from jostle.formats.robot import IDENTITY_FRAME, Frame
from jostle.math import sin_cos
from jostle.shapes.algebra import compose

NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_names = reprlib.Repr()
_names.maxstring = 200
quoted = _names.repr


class Tag:
    """One XML element. An absent one is false, and its attributes read as their defaults, if any."""

    __slots__ = ("attributes", "children", "file", "kind", "line", "parent")

    def __init__(self, kind: str, attributes: dict[str, str], file: Path, line: int, parent: Tag | None):
        self.kind, self.attributes, self.file, self.line, self.parent = kind, attributes, file, line, parent
        self.children: list[Tag] = []

    def __bool__(self) -> bool:
        return self.line > 0

    def __getitem__(self, kind: str) -> Tag:
        """Return the first child of this kind."""
        return next(iter(self.all(kind)), None) or Tag(kind, {}, self.file, 0, self)

    def all(self, kind: str) -> list[Tag]:
        return [child for child in self.children if child.kind == kind]

    def walk(self) -> Iterator[Tag]:
        """Yield this element and all inside it."""
        yield self
        for child in self.children:
            yield from child.walk()

    def fail(self, problem: str) -> NoReturn:
        """Raise a `FormatError` whose sentence has this element as its subject."""
        if not self and self.parent is not None:
            self.parent.fail(f"needs a <{self.kind}> element")
        owner = self  # the nearest element with a name, short of the outermost
        while "name" not in owner.attributes and owner.parent and owner.parent.parent:
            owner = owner.parent
        subject = f"<{self.kind}>"
        if "name" in owner.attributes:
            subject = (
                f"{subject} of " * (owner is not self) + f"{owner.kind} {quoted(owner.attributes['name'])}"
            )
        raise FormatError(f"{self.file}, line {self.line}: {subject} {problem}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Report the refusal of a shape or of another file as a fault at this place."""
        try:
            yield
        except (ValueError, OSError) as error:
            self.fail(f"cannot be used: {error}")

    def text(self, name: str) -> str:
        """Read an attribute that must be there."""
        return self.attributes.get(name, "").strip() or self.fail(f"needs the attribute {name}")

    def numbers(
        self, name: str, default: Sequence[float] | None = None, counts: Sequence[int] = (3,)
    ) -> Floats:
        """Read an attribute that lists numbers, as many as one of `counts`."""
        if default is not None and not self.attributes.get(name, "").strip():
            return np.array(default, np.float64)
        text = self.text(name)
        words = re.split(r",?\s+", text, maxsplit=max(counts))
        if len(words) not in counts or not all(map(NUMBER.fullmatch, words)):
            wanted = "a number" if max(counts) == 1 else f"{max(counts)} numbers with spaces between"
            self.fail(f"must have {wanted} as {name}, written like 0.25 or 1e-3, got {quoted(text)}")
        values = np.array([float(word) for word in words])
        if np.abs(values).max() > MAX_FILE_NUMBER:
            self.fail(f"must keep {name} within ±{MAX_FILE_NUMBER:g}, got {quoted(text)}")
        return values

    def number(self, name: str, default: float | None = None) -> float:
        return float(self.numbers(name, None if default is None else [default], (1,))[0])

    def amount(self, name: str, default: float | None = None) -> float:
        """Read a number that cannot be negative."""
        value = self.number(name, default)
        return value if value >= 0 else self.fail(f"must have a {name} of zero or more, got {value:g}")

    def bound(self, name: str, default: float) -> float:
        """Read a limit. People write "none" as `inf` or as a huge number, and both are infinite."""
        text = self.attributes.get(name, "").strip()
        is_number = NUMBER.fullmatch(text) or re.fullmatch(
            r"[+-]?inf(inity)?", text, re.IGNORECASE | re.ASCII
        )
        if is_number and abs(float(text)) >= MAX_FILE_NUMBER:
            return math.copysign(math.inf, float(text))
        return self.number(name) if text else default

    def origin(self) -> Frame:
        """Read the pose in this element's <origin>. Roll, pitch and yaw turn about the fixed x, y and z."""
        origin, rotation = self["origin"], IDENTITY_FRAME.rotation
        if "quat_xyzw" in origin.attributes:
            if "rpy" in origin.attributes:
                origin.fail("must have either rpy or quat_xyzw, not both")
            given = origin.numbers("quat_xyzw", counts=(4,))
            with origin.blamed():
                rotation = quaternion("quat_xyzw", 4 * given)  # far from unit length, so always normalized
        for axis, angle in enumerate(origin.numbers("rpy", (0, 0, 0)).tolist()):
            if angle:
                turn = np.zeros(4)
                turn[axis], turn[3] = sin_cos(angle / 2)
                rotation = compose(turn / np.sqrt((turn * turn).sum()), rotation)
        return Frame(origin.numbers("xyz", (0, 0, 0)), rotation)


def read_xml(path: Path, max_bytes: int) -> Tag:
    """Parse a file, and return its outermost element."""
    with path.open("rb") as file:
        return parse_xml(file.read(max_bytes + 1), path, max_bytes)


def parse_xml(whole: bytes, path: Path, max_bytes: int) -> Tag:
    """Parse the content of a file. Text between elements is dropped, and prefixes are left as written."""
    if len(whole) > max_bytes:
        raise FormatError(f"{path}: the file is too large: it may have {max_bytes} bytes")
    content = whole.lstrip()  # XML forbids blank lines before its declaration, but ROS reads past them
    skipped = whole.count(b"\n", 0, len(whole) - len(content))
    parser = expat.ParserCreate()
    document = Tag("", {}, path, 0, None)
    inside, count = [document], 0

    def refuse(problem: str) -> NoReturn:
        raise FormatError(f"{path}, line {parser.CurrentLineNumber + skipped}: the file {problem}") from None

    def start(kind: str, attributes: dict[str, str]) -> None:
        nonlocal count
        count += 1
        if count > MAX_FILE_NODES or len(inside) > MAX_XML_DEPTH:
            refuse(f"may have {MAX_FILE_NODES} elements, nested at most {MAX_XML_DEPTH} deep")
        tag = Tag(kind, attributes, path, parser.CurrentLineNumber + skipped, inside[-1])
        inside[-1].children.append(tag)
        inside.append(tag)

    def declare(*_: object) -> None:
        """Refuse entities and defaults, with which a small file could swell or quote other files."""
        refuse("declares XML entities or defaults; write their values out, and delete the <!DOCTYPE>")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: inside.pop()
    parser.EntityDeclHandler = declare
    parser.AttlistDeclHandler = declare
    try:
        parser.Parse(content, True)
    except FormatError:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:  # the last two for a strange encoding
        is_whole = document.children and len(inside) == 1
        if not is_whole or content[parser.ErrorByteIndex :].strip(b"\0 \t\r\n"):  # C programs leave a NUL
            refuse(f"is not well-formed XML, or is cut off: {str(error).partition(': line')[0]}")
    return document.children[0]
