"""Compiles the engine into shared libraries: one for each platform and tier of CPU.

LLVM writes object code for any platform, and the linkers in the `ziglang` package link it, so no C compiler
or SDK is needed. The code calls only `memcpy`, `memmove` and `memset`, and suits every version of Python.

As a script, this builds the library for this machine, below the folder that the argument names.
"""

import logging
import multiprocessing
import os
import platform
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

# It is the source beside this file that gets compiled, and never with the switches for debugging.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))
for name in "JOSTLE_INTERPRET", "NUMBA_BOUNDSCHECK", "NUMBA_CPU_NAME":
    os.environ.pop(name, None)

from jostle.native.compiler.targets import TIER_CPUS, Target  # noqa: E402
from jostle.native.runtime.library import exported_name  # noqa: E402
from jostle.native.runtime.machine import ALLOWED_TIERS, TIERS, cores  # noqa: E402
from jostle.pipeline.entry_points import entry_kernels  # noqa: E402


class Platform(NamedTuple):
    """What one wheel is for."""

    tag: str  # the wheel's name for it
    triple: str  # LLVM's
    zig_target: str
    suffix: str
    tiers: tuple[str, ...]


X86, ARM = ("x86-64-v2", "x86-64-v3", "x86-64-v4"), ("armv8",)
PLATFORMS = {
    "linux-x86_64": Platform(
        "manylinux2014_x86_64", "x86_64-unknown-linux-gnu", "x86_64-linux-gnu.2.17", "so", X86
    ),
    "linux-aarch64": Platform(
        "manylinux2014_aarch64", "aarch64-unknown-linux-gnu", "aarch64-linux-gnu.2.17", "so", ARM
    ),
    "win-amd64": Platform("win_amd64", "x86_64-w64-windows-gnu", "", "dll", X86),
    "macos-arm64": Platform(
        "macosx_11_0_arm64", "arm64-apple-macosx11.0", "aarch64-macos.11.0", "dylib", ARM
    ),
    # macOS turns AVX-512 on only once a program has used it, so it cannot be detected beforehand.
    "macos-x86_64": Platform(
        "macosx_11_0_x86_64", "x86_64-apple-macosx11.0", "x86_64-macos.11.0", "dylib", X86[:2]
    ),
}
# Windows wants each page of a large stack frame touched in turn. LLVM calls for that by MinGW's name.
WINDOWS_IMPORTS = "LIBRARY ntdll.dll\nEXPORTS\nmemcpy\nmemmove\nmemset\n___chkstk_ms == __chkstk\n"
MAX_WORKERS = 8  # Each takes about 500 MB, and with more the longest kernel would still set the time.


def build_libraries(builds: list[tuple[Platform, str]], folder: Path) -> None:
    """Write a library for each platform and tier, as `folder/tag/tier.suffix`."""
    names = list(entry_kernels())
    for lanes in sorted({TIERS[tier].lanes for _, tier in builds}):
        # The lanes are fixed on import, so each number of them needs its own processes.
        os.environ["JOSTLE_LANES"] = str(lanes)
        alike = [(system, tier) for system, tier in builds if TIERS[tier].lanes == lanes]
        print("compiling", ", ".join(f"{system.tag}/{tier}" for system, tier in alike), flush=True)
        targets = [Target(system.triple, *TIER_CPUS[tier], for_library=True) for system, tier in alike]
        with ProcessPoolExecutor(min(cores(), MAX_WORKERS), multiprocessing.get_context("spawn")) as pool:
            by_target = zip(*pool.map(_compile, names, repeat(targets)), strict=True)
        for (system, tier), codes in zip(alike, by_target, strict=True):
            objects = dict(zip(map(exported_name, names), codes, strict=True))
            link(objects, system, folder / system.tag / f"{tier}.{system.suffix}")


def _compile(name: str, targets: list[Target]) -> list[bytes]:
    """One kernel's object code for each target. The cache makes the next build take only what has changed."""
    logging.getLogger("jostle").setLevel(logging.ERROR)
    kernel = entry_kernels()[name]
    return [kernel.object_code(target) for target in targets]


def link(objects: dict[str, bytes], system: Platform, library: Path) -> None:
    """Link object files, each given by the symbol that it exports. A symbol that is missing is an error."""
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {"ZIG_GLOBAL_CACHE_DIR": scratch, "ZIG_LOCAL_CACHE_DIR": scratch}

        def zig(*arguments: str) -> None:
            command = [sys.executable, "-m", "ziglang", *arguments]
            subprocess.run(command, cwd=scratch, env=environment, check=True)

        files = [f"{index}.o" for index in range(len(objects))]
        for file, code in zip(files, objects.values(), strict=True):
            Path(scratch, file).write_bytes(code)
        if system.suffix == "dll":  # Zig's own driver would first spend minutes on building MinGW's runtime.
            Path(scratch, "ntdll.def").write_text(WINDOWS_IMPORTS)
            zig("dlltool", "-m", "i386:x86-64", "-d", "ntdll.def", "-l", "ntdll.lib")
            options = "-lldmingw", "-dll", "-noentry", "-Brepro", *(f"-export:{name}" for name in objects)
            zig("lld-link", *options, f"-out:{library.name}", *files, "ntdll.lib")
        else:
            options = "-dynamic", "-lc", "-z", "defs", "-fno-compiler-rt", "-fno-ubsan-rt", "-OReleaseFast"
            zig("build-lib", "-target", system.zig_target, *options, f"-femit-bin={library.name}", *files)
        library.parent.mkdir(parents=True, exist_ok=True)
        library.write_bytes(Path(scratch, library.name).read_bytes())


def this_machine() -> tuple[Platform, str]:
    """This platform, with the best of its tiers that the CPU and `JOSTLE_TIER` allow."""
    name = f"macos-{platform.machine()}" if sys.platform == "darwin" else sysconfig.get_platform()
    for tier in ALLOWED_TIERS:
        if name in PLATFORMS and tier.name in PLATFORMS[name].tiers:
            return PLATFORMS[name], tier.name
    sys.exit(f"jostle has no library for {name} on this CPU. Try: pip install -e '.[compiler]'")


if __name__ == "__main__":
    build_libraries([this_machine()], Path(sys.argv[1]))
