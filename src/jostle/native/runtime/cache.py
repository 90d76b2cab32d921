"""Compiled code on disk, keyed on the content of every source file that it can depend on.

Imports are found with a regular expression, which is much faster than parsing. So they must be absolute.
Each stored file starts with a hash of its content, so a damaged one is noticed and made again.
"""

import contextlib
import functools
import hashlib
import os
import re
import secrets
from pathlib import Path

import platformdirs

from jostle import constants
from jostle.native.runtime.machine import BOUNDS_CHECKS, LANES

SOURCE_ROOT = Path(__file__).parents[3]
IMPORT_PATTERN = re.compile(r"^\s*from (jostle[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
DIGEST_SIZE = hashlib.sha256().digest_size


def cache_folder() -> Path:
    """Where compiled code and split meshes are kept."""
    return Path(os.environ.get("JOSTLE_CACHE_DIR") or platformdirs.user_cache_dir("jostle"))


@functools.cache
def _scan(file: Path) -> tuple[bytes, list[Path]]:
    """A source file's hash, and the files of this package that it imports."""
    source = file.read_bytes()
    imported = []
    for module, names in IMPORT_PATTERN.findall(source.decode()):
        if module == constants.__name__:  # of which a file depends only on those that it names
            source += repr([getattr(constants, name, None) for name in re.findall(r"\w+", names)]).encode()
            continue
        if module == "jostle" and (alias := re.fullmatch(r"constants as (\w+)\s*", names)):
            used = re.findall(rf"\b{alias[1]}\.(\w+)", source.decode())
            source += repr([getattr(constants, name, None) for name in used]).encode()
            continue
        base = SOURCE_ROOT.joinpath(*module.split("."))
        imported.append(base.with_suffix(".py"))
        if module != "jostle":  # whose __init__ names everything, lazily
            imported.append(base / "__init__.py")
            imported += [base / f"{name}.py" for name in re.findall(r"\w+", names)]
    return hashlib.sha256(source).digest(), [path for path in imported if path.is_file()]


@functools.cache
def source_key(file: Path) -> str:
    """A hash of a source file, all that it imports, and the switches that they read."""
    seen, waiting = set(), [file]
    while waiting:
        if (path := waiting.pop()) not in seen:
            seen.add(path)
            waiting += _scan(path)[1]
    return short_hash(LANES, BOUNDS_CHECKS, sorted(_scan(path)[0] for path in seen))


def short_hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def read_cached(name: str) -> bytes | None:
    """What was stored under a name, unless it is missing or damaged."""
    try:
        stored = (cache_folder() / name).read_bytes()
    except OSError:
        return None
    content = stored[DIGEST_SIZE:]
    return content if hashlib.sha256(content).digest() == stored[:DIGEST_SIZE] else None


def write_cached(name: str, content: bytes) -> None:
    """Store atomically, so that first runs may race. A folder that cannot be written only costs time."""
    path = cache_folder() / name
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(
            f"{secrets.token_hex(8)}.part"
        )  # Unlike one of `tempfile`, it follows the umask.
        try:
            draft.write_bytes(hashlib.sha256(content).digest() + content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
