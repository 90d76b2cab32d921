"""The quality cases, by name."""

from benchmarks.suite.cases.mechanics import MECHANICS
from benchmarks.suite.cases.tabletop import TABLETOP

CASES = MECHANICS | TABLETOP
