"""Opens a URDF or xacro file, checks its version, and mends the slips that PyBullet reads past."""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from jostle.constants import MAX_URDF_BYTES, MAX_XACRO_SECONDS
from jostle.errors import FormatError, missing_extra
from jostle.formats.tags import NUMBER, Tag, parse_xml, quoted, read_xml

_NEWEST_VERSION = 1, 2
_VECTOR_ATTRIBUTES = "xyz", "rpy", "scale", "size"
_TEXT_ATTRIBUTES = "name", "link", "joint", "filename"
_OPTENV = re.compile(r"\$\(optenv\s+[^\s()$]+([^()$]*)\)")
_FIND = re.compile(r"^(?:file://)?\$\(find\s+([^\s()$]+)\s*\)")
_STRAY_ENDING = re.compile(rf"({NUMBER.pattern})[.f]", re.ASCII)  # as in -1.57. or 0.5f


class UrdfDocument(NamedTuple):
    """The <robot> element of a file, its version of URDF, and the slips that were mended in it."""

    robot: Tag
    version: tuple[int, int]
    slips: list[str]


def open_urdf(path: Path) -> UrdfDocument:
    """Read a file. Only one whose name ends in .xacro is expanded, since that runs its expressions."""
    robot = _expanded(path) if path.suffix.lower() == ".xacro" else read_xml(path, MAX_URDF_BYTES)
    advice = "is xacro, which is expanded only in a file whose name ends in .xacro; rename it if you trust it"
    for tag in robot.walk():
        if tag.kind.startswith("xacro:"):
            tag.fail(advice)
    if robot.kind != "robot":
        robot.fail("is not URDF, whose outermost element is <robot>; convert the file to URDF")
    if not robot["link"]:
        robot.fail(
            "is a soft body, and jostle's are rigid" if robot["deformable"] else "needs a <link> element"
        )

    version, slips = _version(robot), []
    for tag in (tag for kind in ("link", "joint") for owner in robot.all(kind) for tag in owner.walk()):
        for name, text in tag.attributes.items():
            # Older versions of xacro left these two substitutions in what they wrote.
            text = _FIND.sub(r"package://\1", _OPTENV.sub(lambda found: found[1].strip(), text))
            if "${" in text or "$(" in text:
                tag.fail(advice)
            tag.attributes[name] = mended = text if name in _TEXT_ATTRIBUTES else _mended(name, text)
            if mended != text:
                slips.append(f"{quoted(text)} as {quoted(mended)} in line {tag.line}")
        if version < (1, 1) and "rpy" in tag.attributes:
            tag.attributes.pop("quat_xyzw", None)
    return UrdfDocument(robot, version, slips)


def _version(robot: Tag) -> tuple[int, int]:
    """Read the version of URDF, which is 1.0 unless the file names another."""
    found = re.fullmatch(r"\s*(\d{1,9})\.(\d{1,9})\s*", robot.attributes.get("version", ""))
    version = (int(found[1]), int(found[2])) if found else (1, 0)
    if version > _NEWEST_VERSION:
        robot.fail("is URDF {}.{}, and jostle reads versions up to {}.{}".format(*version, *_NEWEST_VERSION))
    return version


def _mended(name: str, text: str) -> str:
    """Drop a stray ending of a number, and any numbers after the third of a vector."""
    words = text.split()
    numbers = [
        found[1] if (found := _STRAY_ENDING.fullmatch(word)) and not NUMBER.fullmatch(word) else word
        for word in words
    ]
    kept = numbers[:3] if name in _VECTOR_ATTRIBUTES else numbers
    return " ".join(kept) if kept != words and all(map(NUMBER.fullmatch, numbers)) else text


def _expanded(path: Path) -> Tag:
    """Run xacro on a file, and parse what it writes."""
    if path.stat().st_size > MAX_URDF_BYTES:
        raise FormatError(f"{path}: the file is too large: it may have {MAX_URDF_BYTES} bytes")
    if importlib.util.find_spec("xacro") is None:
        raise missing_extra("A .xacro file", "xacro", "xacro")
    script = Path(__file__).with_name("run_xacro.py")
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-X", "utf8", str(script), os.path.abspath(path)],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=MAX_XACRO_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise FormatError(f"{path}: xacro did not finish in {MAX_XACRO_SECONDS} s") from None
    if done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise FormatError(f"{path}: xacro cannot expand it: {last_line or f'status {done.returncode}'}")
    robot = parse_xml(done.stdout, Path(f"{path} (expanded)"), MAX_URDF_BYTES)
    if not robot["link"]:
        raise FormatError(
            f"{path}: it expands to no <link>; open the file that includes it and calls its macros"
        )
    return robot
