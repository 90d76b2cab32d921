"""Builds the wheels, each with all its tiers of CPU, on any one machine. It needs the extra `wheels`."""

import argparse
import os
import tempfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder
from libraries import PLATFORMS, build_libraries

ROOT = Path(__file__).resolve().parents[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PLATFORMS, default=PLATFORMS, help="the platforms")
    parser.add_argument("--out", default=str(ROOT / "dist"), help="the folder for the wheels")
    arguments = parser.parse_args()
    systems = [PLATFORMS[name] for name in arguments.only]
    with tempfile.TemporaryDirectory() as folder:
        build_libraries([(system, tier) for system in systems for tier in system.tiers], Path(folder))
        for system in systems:
            os.environ["JOSTLE_PREBUILT"] = str(Path(folder, system.tag))
            print(*WheelBuilder(str(ROOT)).build(directory=arguments.out, versions=["standard"]))


if __name__ == "__main__":
    main()
