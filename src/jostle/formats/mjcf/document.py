"""An MJCF file with its includes in place, its settings, and its classes of defaults."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from jostle.checks import Floats
from jostle.constants import MAX_MJCF_BYTES, MAX_MJCF_FILES, MAX_MJCF_GEOMS, MAX_ROBOT_LINKS, MAX_XML_DEPTH
from jostle.formats.mjcf.vocabulary import ACTUATOR_KINDS, GENERATORS, Omissions
from jostle.formats.robot import IDENTITY_FRAME, UNLIMITED, Frame
from jostle.formats.tags import Tag, quoted, read_xml
from jostle.math import sin_cos
from jostle.shapes.algebra import compose, cross, dot, matrix_quaternion

Element = TypeVar("Element")
_ORIENTATIONS = "axisangle", "euler", "xyaxes", "zaxis", "quat"
# An element that lists fewer of these numbers than its class takes the rest from the class.
_PADDED = frozenset({"size", "friction", "gear", "solref", "solimp", "solreflimit", "solimplimit"})
_MOST_ELEMENTS = dict.fromkeys(["body", "joint"], MAX_ROBOT_LINKS)
_MOST_ELEMENTS |= dict.fromkeys(["geom", "site", "frame"], MAX_MJCF_GEOMS)
_CLASS_ELEMENTS = {"fixed": "tendon", "spatial": "tendon", "connect": "equality", "weld": "equality"}


class MjcfDocument:
    """All that the parts of the reader share."""

    def __init__(self, path: Path) -> None:
        self._folder, self._files, self._bytes = path.parent, {path.resolve()}, 0
        self.root = self._read(path, 0)
        if self.root.kind != "mujoco":
            advice = "; for a URDF, use add_urdf" if self.root.kind == "robot" else ""
            self.root.fail(f"is not MJCF, whose outermost element is <mujoco>{advice}")
        self._limit_counts()
        self.omissions = Omissions()
        self.omissions.add_unknown(self.root)
        self.is_partial = any(tag.kind in GENERATORS for tag in self.root.walk())
        self.compiler, self.option = (self._merged(self.root.all(kind)) for kind in ("compiler", "option"))
        self._flags = self._merged(self.elements("option"))
        word(self.compiler, "coordinate", ("local",))
        self.radians = (
            math.pi / 180 if word(self.compiler, "angle", ("degree", "radian")) == "degree" else 1.0
        )
        self.timestep = self.option.number("timestep", 0.002)
        self._classes: dict[str, dict[str, list[Tag]]] = {"main": {}}
        for tag in self.root.all("default"):
            self._add_class(tag, "main")

    def _read(self, path: Path, depth: int) -> Tag:
        root = read_xml(path, MAX_MJCF_BYTES)
        self._bytes += path.stat().st_size
        if self._bytes > MAX_MJCF_BYTES or len(self._files) > MAX_MJCF_FILES:
            root.fail(f"is too large: a model may have {MAX_MJCF_BYTES} bytes in {MAX_MJCF_FILES} files")
        self._include(root, depth)
        return root

    def _include(self, parent: Tag, depth: int) -> None:
        """Put the contents of their files in place of the <include> elements within `parent`."""
        if depth > MAX_XML_DEPTH:
            parent.fail(f"is nested more than {MAX_XML_DEPTH} deep, counting includes")
        children = []
        for tag in parent.children:
            if tag.kind != "include":
                self._include(tag, depth + 1)
                children.append(tag)
                continue
            name = tag.text("file")
            with tag.blamed():
                path = self.find_file(tag, name)
            if path is None:
                tag.fail(f"names {quoted(name)}, which was not found")
            if path.resolve() in self._files:
                tag.fail(f"names {quoted(name)} again: a file may be included only once, and not in a cycle")
            self._files.add(path.resolve())
            children += self._read(path, depth + 1).children
        parent.children = children

    def _limit_counts(self) -> None:
        """Refuse a huge model before any work is done on it."""
        counts = Counter(tag.kind for part in self.root.all("worldbody") for tag in part.walk())
        for kind, most in _MOST_ELEMENTS.items():
            if counts[kind] > most:
                self.root.fail(f"is too large: it has {counts[kind]} <{kind}> elements, and may have {most}")

    def find_file(self, tag: Tag, name: str, folder: str = "") -> Path | None:
        """Look in a folder from the model's own, and then from that of the file in which `tag` stands."""
        relative = Path(folder.replace("\\", "/"), name.replace("\\", "/"))
        places = self._folder / relative, tag.file.parent / relative, tag.file.parent / name
        return next((path for path in places if path.is_file()), None)

    def _merged(self, tags: Sequence[Tag]) -> Tag:
        """Merge the repeats of an element. Later attributes replace earlier ones."""
        attributes = {name: text for tag in tags for name, text in tag.attributes.items()}
        return _like(tags[-1] if tags else self.root, attributes)

    def elements(self, section: str) -> list[Tag]:
        """List the contents of a section, which may be given several times."""
        return [tag for part in self.root.all(section) for tag in part.children]

    def is_enabled(self, *flags: str) -> bool:
        """Whether none of these flags of <option> is switched off."""
        return all(word(self._flags, flag, ("enable", "disable")) == "enable" for flag in flags)

    def _add_class(self, tag: Tag, name: str) -> None:
        """Add a <default> to the class of this name, and then the classes that inherit from it."""
        own = self._classes[name]
        for child in tag.children:
            if child.kind != "default":  # All kinds of actuator share their defaults.
                kind = "general" if child.kind in ACTUATOR_KINDS else child.kind
                earlier = own.get(kind, [])
                own[kind] = [*earlier, child] if kind == "general" else [_overlaid([*earlier, child])]
                if len(own[kind]) > MAX_XML_DEPTH:
                    child.fail(f"follows more than {MAX_XML_DEPTH} other defaults for actuators")
        for child in tag.all("default"):
            if child.text("class") in self._classes:
                child.fail(f"repeats the class {quoted(child.text('class'))}")
            self._classes[child.text("class")] = dict(own)
            self._add_class(child, child.text("class"))

    def layers(self, tag: Tag, kind: str, inherited: str = "main") -> list[Tag]:
        """List an element's defaults of some kind, from the most general, and then the element itself."""
        name = tag.attributes.get("class", inherited)
        if name not in self._classes:
            tag.fail(f"has the class {quoted(name)}, which no <default> defines")
        return [*self._classes[name].get(kind, ()), tag]

    def with_defaults(self, tag: Tag, inherited: str = "main", kind: str | None = None) -> Tag:
        """Return an element with the attributes of its class filled in."""
        return _overlaid(self.layers(tag, kind or _CLASS_ELEMENTS.get(tag.kind, tag.kind), inherited))

    def referent(self, tag: Tag, attribute: str, named: Mapping[str, Element]) -> Element | None:
        """Return what an attribute names. It is None if that may be in a part that was left out."""
        name = tag.text(attribute)
        if name not in named and not self.is_partial:
            tag.fail(f"has the {attribute} {quoted(name)}, which the model does not define")
        return named.get(name)

    def frame(self, tag: Tag) -> Frame:
        """Read `pos`, and the orientation in any of its five forms."""
        given = next((name for name in _ORIENTATIONS if name in tag.attributes), None)
        return Frame(tag.numbers("pos", (0, 0, 0)), self._rotation(tag, given))

    def _rotation(self, tag: Tag, form: str | None) -> Floats:
        rotation = IDENTITY_FRAME.rotation
        if form == "quat":
            return read_quaternion(tag, "quat")
        if form == "axisangle":
            values = tag.numbers(form, counts=(4,))
            return turn_about(direction(tag, form, values[:3]), values[3] * self.radians)
        if form == "zaxis":
            return turn_z_to(direction(tag, form, tag.numbers(form)))
        if form == "xyaxes":
            x, y = tag.numbers(form, counts=(6,)).reshape(2, 3)
            x = direction(tag, form, x)
            y = direction(tag, form, y - x * dot(x, y))
            return matrix_quaternion(np.array([x, y, cross(x, y)]).T)
        if form == "euler":
            sequence = self.compiler.attributes.get("eulerseq", "xyz")
            if len(sequence) != 3 or sequence.strip("xyzXYZ"):
                self.compiler.fail(f"must have three of x, y, z, X, Y, Z as eulerseq, got {quoted(sequence)}")
            for letter, angle in zip(sequence, tag.numbers(form).tolist(), strict=True):
                turn = turn_about(np.eye(3)["xyz".index(letter.lower())], angle * self.radians)
                # A small letter is an axis that has turned along, and a capital is a fixed one.
                rotation = compose(rotation, turn) if letter.islower() else compose(turn, rotation)
        return rotation


def _like(tag: Tag, attributes: dict[str, str]) -> Tag:
    """Make an element that stands in the same place as `tag`, but has other attributes."""
    twin = Tag(tag.kind, attributes, tag.file, tag.line, tag.parent)
    twin.children = tag.children
    return twin


def _overlaid(layers: Sequence[Tag]) -> Tag:
    """Return the last of some elements, with each attribute that it lacks from the latest that has it."""
    attributes: dict[str, str] = {}
    for tag in layers:
        if sum(name in tag.attributes for name in _ORIENTATIONS) > 1:
            tag.fail(f"may have only one of {', '.join(_ORIENTATIONS)}")
        if any(name in tag.attributes for name in _ORIENTATIONS):
            attributes = {name: text for name, text in attributes.items() if name not in _ORIENTATIONS}
        for name, text in tag.attributes.items():
            rest = attributes.get(name, "").split()[len(text.split()) :] if name in _PADDED else []
            attributes[name] = " ".join([text, *rest])
    return _like(layers[-1], attributes)


def by_name(items: Iterator[tuple[Tag, Element]] | Sequence[tuple[Tag, Element]]) -> dict[str, Element]:
    """Key the items whose elements have a name. No two may have the same."""
    named: dict[str, Element] = {}
    for tag, item in items:
        if name := name_of(tag):
            if name in named:
                tag.fail("has the name of an earlier one")
            named[name] = item
    return named


def name_of(tag: Tag) -> str:
    return tag.attributes.get("name", "").strip()


def word(tag: Tag, name: str, options: Sequence[str]) -> str:
    """Read an attribute that is one of some words, of which the first is the default."""
    text = tag.attributes.get(name, options[0]).strip()
    if text not in options:
        tag.fail(f"must have {' or '.join(map(repr, options))} as {name}, got {quoted(text)}")
    return text


def padded(tag: Tag, name: str, defaults: Sequence[float] | Floats) -> Floats:
    """Read up to as many numbers as there are `defaults`, which stand in for the rest."""
    given = tag.numbers(name, (), range(len(defaults) + 1))
    return np.concatenate([given, defaults[len(given) :]])


def limits_of(tag: Tag, flag: str, name: str) -> tuple[float, float]:
    """Read a range, which counts if its flag is true, or is left at auto while the range is given."""
    ends = tag.attributes.get(name, "").split() or ["0", "0"]
    if len(ends) != 2:
        tag.fail(f"must have 2 numbers with spaces between as {name}")
    low, high = (_like(tag, tag.attributes | {name: end}).bound(name, 0) for end in ends)
    limited = word(tag, flag, ("auto", "true", "false"))
    if limited == "false" or (limited == "auto" and low == high == 0):
        return UNLIMITED
    if low >= high:
        tag.fail(f"must have a {name} whose first number is below its second")
    return low, high


def direction(tag: Tag, name: str, values: Floats) -> Floats:
    """Normalize the vector or the quaternion that an attribute gave."""
    if not (largest := np.abs(values).max()):
        tag.fail(f"must have a {name} that gives a direction, which zeros do not")
    scaled: Floats = values / largest
    return scaled / math.sqrt((scaled * scaled).sum())


def read_quaternion(tag: Tag, name: str) -> Floats:
    """Read a quaternion, which MJCF writes as `wxyz`."""
    return np.roll(direction(tag, name, tag.numbers(name, (1, 0, 0, 0), (4,))), -1)


def turn_about(axis: Floats, angle: float) -> Floats:
    sine, cosine = sin_cos(float(angle) / 2)
    turn: Floats = np.append(axis * sine, cosine)
    return turn / math.sqrt(sine * sine + cosine * cosine)


def turn_z_to(axis: Floats) -> Floats:
    """Return the shortest rotation from Z to a unit vector. For −Z, that is half a turn about X."""
    x, y, z = axis.tolist()
    w = 1 + z if z >= 0 else (x * x + y * y) / (1 - z)  # which are equal, but the first would cancel
    length = math.sqrt(x * x + y * y + w * w)
    return np.array([-y, x, 0, w]) / length if length > 1e-10 else np.array([1.0, 0, 0, 0])
