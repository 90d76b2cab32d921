"""However this install gets its code, it gives the golden checksums."""

import subprocess
import sys
from pathlib import Path


def test_the_checksums_are_golden():
    """After a change that is meant to alter results, run `python tests/golden.py --write`."""
    command = sys.executable, Path(__file__).with_name("golden.py")
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
