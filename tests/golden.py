"""Golden checksums: scenes that run every kernel, in both modes, and must give the same bits everywhere.

    python tests/golden.py           compares them with golden.json
    python tests/golden.py --write   makes golden.json anew, after a change that is meant to alter results

It needs only a plain install. Each scene yields what is to be hashed. No scene may call a sine of Python's or
NumPy's, or split a mesh, since those differ between systems.
"""

import hashlib
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from specimen import SOLIDS, specimen

import jostle
from jostle import demos, pipeline
from jostle.demos.common import lattice, tumbled
from jostle.pipeline.entry_points import entry_kernels

FILE = Path(__file__).with_suffix(".json")
INERTIAL = '<inertial><mass value="2"/><inertia ixx=".01" iyy=".02" izz=".02" ixy=".001"/></inertial>'
ARM = f"""<robot name="arm">
  <link name="base"/>
  <link name="upper">{INERTIAL}<collision><geometry><box size="0.1 0.1 0.4"/></geometry></collision></link>
  <link name="lower">{INERTIAL}<collision><geometry><sphere radius="0.05"/></geometry></collision></link>
  <joint name="shoulder" type="continuous">
    <parent link="base"/><child link="upper"/><origin xyz="0 0 0.3" rpy="0.1 0.2 0.3"/><axis xyz="0 1 0"/>
  </joint>
  <joint name="elbow" type="revolute">
    <parent link="upper"/><child link="lower"/><origin xyz="0 0 0.4"/><axis xyz="1 0 0"/>
    <limit lower="-1" upper="1" effort="50" velocity="3"/>
  </joint>
</robot>"""
FLOOR = "v -2 -2 0\nv 2 -2 0\nv 2 2 0.2\nv 0 1 0.1\nv -2 2 0\nf 1 2 3 4 5\n"


def read(handle, names):
    return [getattr(handle, name) for name in names.split()]


def demo(build, steps):
    def scene(warm_start):
        world = build()
        world.warm_start, world.threads = warm_start, 2
        world.step(steps)
        yield world.checksum()

    return scene


def heap(warm_start):
    """Enough of every solid for the threads, on a mesh, with bullets through a trigger and a turntable."""
    world = jostle.World(warm_start=warm_start, threads=3)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "floor.obj")).write_text(FLOOR)
        world.add_body(jostle.Mesh.load(path), motion="static")
    world.add_body(jostle.Plane(), position=(0, 0, -0.5))
    shapes = list(SOLIDS.values()) * 36
    world.add_bodies(shapes, position=lattice((6, 6, 8), 0.8, 0.7), rotation=tumbled(288), motion="dynamic")
    world.add_body(jostle.Box(0.1, 9, 9), position=(-5, 0, 2), trigger=True)
    world.add_bodies(jostle.Sphere(0.05), position=[(-9, y, 1) for y in range(3)], velocity=(150, 0, 0))
    world.add_body(
        jostle.Cylinder(2, 0.2), position=(9, 0, 0), motion="kinematic", angular_velocity=(0, 0, 1)
    )
    world.add_body(SOLIDS["box"], position=(10, 0, 0.25))
    world.add_bodies(SOLIDS["box"], position=[(0, 9, 0)] * 12)  # They start inside each other.
    world.step(70)
    yield world.checksum(), *read(world.events, "began ended entered"), world.contacts.force


def everything(warm_start):
    """Every kind of body and joint, through sleep, edits, rewinding and a file."""
    world = specimen(90, warm_start=warm_start)
    moment = world.snapshot()
    box, sleeper, lift = world.body("box"), world.body("sleeper"), world.body("lift")
    sleeper.apply_impulse((0, 900, 0), point=(-4, 0, 1))
    box.set(position=(3, -3, 1), friction=0.1)
    box.apply_torque((1, 2, 3), steps=5)
    lift.move_to((0, 5, 1), (0, 0, 1, 2), steps=9)
    world.remove(world.body("cone"))
    world.step(20)
    bodies = world.bodies
    yield read(bodies, "position rotation matrix velocity momentum kinetic_energy mass contact_force")
    yield bodies.interpolated(0.3).matrix, box.velocity_at((1, 2, 3)), world.checksum()
    world.restore(moment)
    with tempfile.TemporaryDirectory() as folder:
        world.save(path := Path(folder, "world.npz"))
        twin = jostle.load(path)
    for copy in world, twin:
        copy.step(20)
        yield copy.checksum()
    assert world.checksum() == twin.checksum()


def joints(warm_start):
    world = specimen(warm_start=warm_start)
    hinge, ball = world.joint("hinge"), world.joint("ball")
    hinge.position, hinge.velocity, hinge.max_force, hinge.limits = 0.3, 1, 20, (-1, 1)
    ball.motor = jostle.Motor(target=0, max_force=60)
    ball.target_rotation = 0.1, 0.2, 0, 1
    link = world.add_body(SOLIDS["capsule"], position=(6, 0, 2))
    world.add_joint(jostle.Ball((6.3, 0, 2), cone=0.3, twist=(-0.1, 0.1)), link)
    world.step(20)
    yield read(hinge, "position velocity axis anchor_a effort limits max_force force torque drag break_force")
    yield ball.rotation, world.checksum()


def queries(warm_start):
    world = specimen(warm_start=warm_start)
    world.body("box").position += (0.1, 0, 0)
    eye, down, points = (0.3, 0.2, 8), (0, 0, -1), tumbled(300)[:, :3] * 3
    hits = [world.cast_ray(eye, down), world.closest(eye), world.closest_to_shape(SOLIDS["hull"], eye)]
    hits += [world.cast_shape(SOLIDS[name], eye, down) for name in ("sphere", "cylinder", "compound")]
    for found in *hits, world.cast_rays(eye, points - eye), world.closest_points(points):
        yield read(found, "distance point normal")
    yield [hit.distance for hit in world.cast_ray_all(eye, down)]
    yield world.overlap(jostle.Sphere(1), (0, 0, 1)).ids, world.overlap_bounds((-1, -1, 0), (1, 1, 1)).ids
    yield read(world.render(eye=(6, -4, 3), target=(0, 0, 1), width=48, height=32), "color depth body")


def robots(warm_start):
    world = specimen(10, warm_start=warm_start)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "arm.urdf")).write_text(ARM)
        arm = world.add_urdf(path, position=(0, -6, 1), fixed_base=True, motor=jostle.Motor(target=0.2))
    batch = jostle.Batch(world, 3)
    crane = batch[world.robots[0]]
    crane.control = (1, 0), (0.5, -0.1), (-1, 0.1)
    batch[arm].joints.apply_effort((1, 2))
    batch.step(20)
    batch.reset([False, True, False])
    yield crane.jacobian("tip"), crane.mass_matrix(), crane.inverse_dynamics()
    yield read(crane.link("tip"), "position rotation")
    yield *crane.inverse_kinematics("tip", (-3.5, -3.6, 2.1)), batch.checksum()


def players(warm_start):
    """A vehicle, and a crowd of characters on rough ground."""
    world = specimen(10, warm_start=warm_start)
    car, crowd = world.vehicles[0], jostle.Characters(world, lattice((3, 3, 1), 2.5, 0.5))
    car.wheels.friction = 0.7
    car.drive(throttle=1, steer=0.2)
    for _ in range(40):
        crowd.move(-crowd.position)
        world.step()
    yield *read(car.wheels, "spin load matrix"), *read(crowd, "position velocity"), world.checksum()


def stages(warm_start):
    """A step that is taken by hand, and a hook."""
    world = specimen(20, warm_start=warm_start)

    @world.on("contacts")
    def ice(world, rows):
        rows.friction[rows.point[:, 0] > 0] = 0.02

    world.step(5)
    step = pipeline.build(world)
    yield step.dynamics.inverse_inertia
    pipeline.solve(step, pipeline.narrowphase(step, pipeline.broadphase(step)))
    pipeline.integrate(step)
    pipeline.export(step, world)
    yield world.checksum()


SCENES = {name: demo(build, 90) for name, build in demos.DEMOS.items()}
SCENES |= {scene.__name__: scene for scene in (heap, everything, joints, queries, robots, players, stages)}


def checksum_of(scene, warm_start):
    digest = hashlib.sha256()
    for values in scene(warm_start):
        for value in map(np.asarray, values if isinstance(values, list | tuple) else [values]):
            assert value.dtype.kind in "biuf"
            if value.dtype.kind == "f":  # x86 and ARM give a NaN different signs.
                value = np.where(np.isnan(value), np.nan, value)
            digest.update(value.tobytes())
    return digest.hexdigest()[:16]


def main():
    found = {
        f"{name}, {mode}": checksum_of(scene, mode == "warm")
        for name, scene in SCENES.items()
        for mode in ("warm", "stateless")
    }
    if unused := [name for name, kernel in entry_kernels().items() if "address" not in vars(kernel)]:
        sys.exit(f"no scene runs these kernels, so add calls that do: {', '.join(unused)}")
    if sys.argv[1:] == ["--write"]:
        FILE.write_text(json.dumps(found, indent=2) + "\n", newline="\n")
    golden = json.loads(FILE.read_text())
    if wrong := [name for name in found | golden if found.get(name) != golden.get(name)]:
        sys.exit(f"these differ from {FILE.name}: {'; '.join(wrong)}")
    print(f"all {len(found)} checksums are golden")


if __name__ == "__main__":
    main()
