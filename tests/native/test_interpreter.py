"""`JOSTLE_INTERPRET=1` gives the compiled bits, and lets `print`, pdb and tracebacks into the kernels."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import jostle

SCENE = """
    import jostle

    def scene(warm_start):
        world = jostle.World(warm_start=warm_start, threads=2)
        world.add_body(jostle.Plane())
        box = world.add_body(jostle.Box(0.4, 0.4, 0.4), position=(0, 0, 0.19), velocity=(0.5, 0.1, -1))
        ball = world.add_body(jostle.Sphere(0.2), position=(0.5, 0, 0.19), angular_velocity=(1, 2, 3))
        world.add_joint(jostle.Hinge((0.25, 0, 0.2), (0, 1, 0), limits=(-0.01, 0.01)), box, ball)
        tetrahedron = jostle.Hull([(0, 0, 0), (0.3, 0, 0.1), (0, 0.3, 0.1), (0, 0, 0.3)])
        world.add_body(tetrahedron, position=(0, 0, 0.38), velocity=(0, 0, -2))
        return world
"""

# Each line would come out differently if Python's own numbers or NumPy's promotion were used.
ARITHMETIC = """
    from jostle.native import *

    TENTH = 0.1

    class Sheet(Record):
        floats: Array[Double]
        integers: Array[Long]
        word: Word
        byte: Byte

    def in_lanes_too(number):
        lanes = lane_numbers() * number
        return lane_value(lanes >> 1, 3), lane_bits(lanes < 0)

    @kernel
    def calculate(sheet: Sheet, seven: int) -> None:
        constant = TENTH * 3
        total = 0.0
        for i in range(10):
            total += 0.1 * i
        first, second = 0.1, 0.2
        sheet.floats.push(constant + double(seven))
        sheet.floats.push(total)
        sheet.floats.push(double(first) + second)
        sheet.floats.push(len(sheet.floats) / seven)
        sheet.floats.push(1 / float(seven - 7))
        sheet.floats.push(max(sqrt(-total), 2.0))
        above, below = float(2**30 + 2**7 + seven - 7), float(2**30 - 2**7 + seven - 7)
        sheet.floats.push(fma(above, below, float(2**84 + 2**61)))  # float64 would round it to a tie
        sheet.word, sheet.byte = -seven, 40 * seven
        wrapped, signs = in_lanes_too(seven << 27)
        sheet.integers.push(wrapped)
        sheet.integers.push(signs & 255)
        sheet.integers.push(sheet.word + sheet.byte)
        sheet.integers.push(-seven // 2 * 10 + -seven % 2)
        sheet.integers.push(seven * 0x9E3779B97F4A7C15 >> 3)
        sheet.integers.push(int(1e20 * total) + int(-total))
        sheet.integers.push(bit_count(-seven) + 100 * bit_length(seven) + 10000 * trailing_zeros(seven - 7))
        sheet.integers.push(max(seven > 0, seven < 0))
        sheet.integers.push(bits_of(double(total)))

    sheet = Sheet()
    sheet.floats.reserve(20), sheet.integers.reserve(20)
    calculate(sheet, 7)
    print(*sheet.floats.view.tolist(), *sheet.integers.view.tolist())
"""

PARTICLES = """
    from jostle.math import Vec3
    from jostle.native import *

    class Particle(Record):
        velocity: Vec3
        hits: int

    class Cloud(Record):
        thread_pool: ThreadPool
        particles: Array[Particle]
        spare: Ref[Particle]

    def formula(cloud):
        speeds = gather(cloud.particles, lane_numbers() & 1).velocity.x
        IN_FORMULA

    @kernel
    def visit(cloud: Cloud, start: int, stop: int) -> None:
        for i in range(start, stop):
            particle = cloud.particles[i]
            speed = particle.velocity.length()
            IN_KERNEL
            formula(cloud)

    @kernel
    def visit_all(cloud: Cloud) -> None:
        parallel(cloud.thread_pool, visit, cloud, len(cloud.particles), 1)

    cloud = Cloud()
    cloud.thread_pool.set_threads(2)
    cloud.particles.resize(2)
    cloud.particles.view["velocity"] = (3, 4, 0), (0.1, 0, 0)
    visit_all(cloud)
"""


@pytest.fixture
def run(tmp_path):
    """Runs a script from a file, which kernels need."""

    def run(source, *options, interpret=True, typed="", **variables):
        (tmp_path / "script.py").write_text(textwrap.dedent(source))
        return subprocess.run(
            [sys.executable, *options, tmp_path / "script.py"],
            env=os.environ | {"JOSTLE_INTERPRET": str(int(interpret))} | variables,
            input=typed,
            capture_output=True,
            text=True,
        )

    return run


def output_of(process):
    assert process.returncode == 0, process.stderr
    return process.stdout


def particles(in_kernel="pass", in_formula="pass"):
    return PARTICLES.replace("IN_KERNEL", in_kernel).replace("IN_FORMULA", in_formula)


@pytest.mark.parametrize("warm_start", [False, True])
def test_contacts_and_joints_get_the_compiled_bits_without_numba(run, tmp_path, warm_start):
    source = f"""{SCENE}
    import sys
    world = scene({warm_start})
    for _ in range(2):
        world.step()
        print(world.checksum(), world.stats.contacts, world.cast_ray((0.1, 0.1, 2), (0, 0, -1)).distance)
    print("numba" in sys.modules, file=sys.stderr)
    """
    interpreted = run(source, JOSTLE_CACHE_DIR=str(tmp_path / "cache"))
    assert output_of(interpreted) == output_of(run(source, interpret=False))
    assert int(interpreted.stdout.split()[1]) >= 3  # each body touches something
    assert interpreted.stderr == "False\n" and not (tmp_path / "cache").exists()


def test_the_corners_of_arithmetic_get_the_compiled_bits(run):
    numbers = output_of(run(ARITHMETIC)).split()
    assert numbers == output_of(run(ARITHMETIC, interpret=False)).split()
    assert float(numbers[6]) == 2**84 + 2**61 and numbers[-2] == "1"


def test_numbers_lanes_vectors_and_records_print(run):
    source = particles('print(i, f"{speed:.2f}", speed > 1, particle, cloud.particles)', "print(speeds)")
    first, lanes, second, _ = output_of(run(source, JOSTLE_LANES="8")).splitlines()
    fast, slow = (f"Particle(velocity=Vec3({xy}, z=0.0), hits=0)" for xy in ("x=3.0, y=4.0", "x=0.1, y=0.0"))
    assert first == f"0 5.00 True {fast} [{fast}, {slow}]"
    assert second == f"1 0.10 False {slow} [{fast}, {slow}]"
    assert lanes == "[3.0 0.1 3.0 0.1 3.0 0.1 3.0 0.1]"


def test_a_breakpoint_stops_in_the_kernel_with_its_locals(run):
    typed = "p i, speed, particle.velocity\nparticle.hits = 7\nnext\nuntil\ncontinue\n"
    source = particles("if speed < 1: breakpoint()") + '    print(cloud.particles.view["hits"])'
    output = output_of(run(source, typed=typed))
    assert ")visit()\n" in output and "-> formula(cloud)" in output
    assert "(1, 0.1, Vec3(x=0.1, y=0.0, z=0.0))" in output and output.endswith("[0 7]\n")


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("cloud.particles[i - 1].hits = 1", "IndexError: index -1 is out of bounds"),
        ("local_array(int, 1)[i] = 1", "IndexError: index 1 is out of bounds"),
        ("cloud.spare.hits = 1", "ValueError: a kernel used a null pointer"),
        ("particle.hits = 1 // i", "ZeroDivisionError"),
    ],
)
def test_a_mistake_raises_with_the_lines_of_the_kernels(run, line, error):
    errors = run(particles(line)).stderr
    assert "in visit_all\n    parallel(cloud.thread_pool" in errors and f"in visit\n    {line}\n" in errors
    assert errors.splitlines()[-1].startswith(error)


def test_a_debugger_reads_the_locals_after_an_exception(run):
    source = particles("own = local(Particle); own.hits = 41 + i; assert i == 0")
    output = run(source, "-m", "pdb", typed="continue\np own.hits, speed * 2\nquit\nquit\n").stdout
    assert "(42, 0.2)" in output


def test_a_print_and_an_exception_work_inside_the_solver(run, tmp_path):
    """It adds a line to the stage's kernel, in a copy of the package that lies beside the script."""
    from jostle.pipeline.entry_points import entry_kernels

    (code,) = (
        kernel.function.__code__ for name, kernel in entry_kernels().items() if name.endswith(".solve")
    )
    package = Path(jostle.__file__).parent
    shutil.copytree(package, tmp_path / "jostle", ignore=shutil.ignore_patterns("__pycache__"))
    file = tmp_path / "jostle" / Path(code.co_filename).relative_to(package)
    lines, solver = file.read_text().splitlines(), code.co_varnames[0]
    header = next(i for i in range(code.co_firstlineno, len(lines)) if lines[i].endswith(":"))
    lines.insert(
        header + 1, f"    print({solver}.thread_pool.threads + 0.5); raise RuntimeError('look here')"
    )
    file.write_text("\n".join(lines))
    process = run(SCENE + "    scene(True).step()")
    assert process.stdout == "1.5\n"
    assert f'"{file}", line {header + 2}, in solve' in process.stderr and "look here" in process.stderr


@pytest.mark.parametrize(
    "where",
    [
        {"in_kernel": "print('here')"},
        {"in_kernel": "print(f'{speed:.2f}')"},
        {"in_kernel": "breakpoint()"},
        {"in_formula": "print(speeds)"},
        {"in_formula": "print(f'{speeds:.2f}')"},
        {"in_formula": "print(cloud.particles[0])"},
        {"in_formula": "breakpoint()"},
    ],
    ids=lambda where: " ".join(*where.items()),
)
def test_compiled_code_refuses_to_print_and_names_the_switch(run, where):
    process = run(particles(**where), interpret=False)
    error = process.stderr.rpartition("\nTypeError: ")[2]
    assert process.returncode == 1 and not process.stdout
    assert "set JOSTLE_INTERPRET=1" in error and "script.py" in error
