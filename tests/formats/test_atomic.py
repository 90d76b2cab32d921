"""A file is written whole or not at all, and nothing is lost if it cannot be replaced."""

import sys
from pathlib import Path

import pytest

from jostle.formats.atomic import replacing


def test_a_failed_write_leaves_only_the_old_file(tmp_path):
    (path := tmp_path / "world.npz").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_saving_over_an_open_file_on_windows_keeps_both(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Access is denied")

    if sys.platform != "win32":
        monkeypatch.setattr(Path, "replace", refuse)
    (path := tmp_path / "world.npz").write_text("old")
    refusal = pytest.raises(PermissionError, match=r"world\.npz, which another program may have open")
    with path.open(), refusal as caught, replacing(path) as file:
        file.write(b"new")
    (draft,) = set(tmp_path.iterdir()) - {path}
    assert (path.read_text(), draft.read_text()) == ("old", "new") and draft.name in str(caught.value)
