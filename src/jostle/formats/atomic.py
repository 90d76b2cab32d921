"""Writes a file whole or not at all, by writing a temporary file and renaming it."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a new file beside `path`, which takes its place only if the block succeeds.

    Windows will not replace a file that a program has open. The new file is then kept, since it may hold
    a long recording, and the error names it.
    """
    target = Path(os.path.realpath(path))
    if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
        raise OSError(f"cannot write {path}: it is not a writable file")
    draft = target.with_name(f"jostle-{secrets.token_hex(4)}.part")
    try:
        file = draft.open("xb")
    except OSError as error:
        raise type(error)(f"cannot write {path}: {error.strerror}") from None
    try:
        with file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    try:
        draft.replace(target)
    except OSError as error:
        raise type(error)(
            f"cannot replace {path}, which another program may have open: {error.strerror}. "
            f"It is unchanged, and the new content is in {draft}"
        ) from None
