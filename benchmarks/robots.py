"""Robots beside MuJoCo, in one run: python benchmarks/robots.py FOLDER

The folder holds `a1.urdf` and `panda.urdf` at any depth, with their collision meshes. MuJoCo gets the same
files, floor, friction and gains, and like jostle's robots its links do not collide with each other. It has no
inverse kinematics. Each time is the least of several runs, in which the two engines take turns.
"""

import re
import sys
import time
import warnings
from pathlib import Path

import mujoco
import numpy as np
from mujoco import rollout

import jostle

RUNS = 5
STIFFNESS, DAMPING, FRICTION = 60.0, 1.5, 1.0
STANCE, HEIGHT = np.tile([0.0, 0.9, -1.8], 4), 0.28
WORLDS, ACTIONS, ACTION_TIME, MUJOCO_STEPS = 256, 50, 0.02, 4
LOOP_STEPS, LOOP_DT = 2000, 0.002
POSES = 1000


def without(tags, path):
    """Return a URDF file's text without some of its elements."""
    return re.sub(rf"<({tags})\b.*?</\1>", "", path.read_text(), flags=re.S)


def jostle_a1(path, motor, **settings):
    world = jostle.World(**settings)
    world.add_body(jostle.Plane(), friction=FRICTION)
    robot = world.add_urdf(path, position=(0, 0, HEIGHT), motor=motor)
    robot.bodies.friction, robot.joints.position = FRICTION, STANCE
    return world, robot


def mujoco_a1(path, dt, has_servos):
    """Return MuJoCo's model of the A1 on a floor, and its data in the stance."""
    spec = mujoco.MjSpec.from_string(without("visual", path))
    spec.option.timestep, spec.option.integrator = dt, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.compiler.fusestatic = True
    for joint in spec.joints if has_servos else ():
        servo = spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.set_to_position(kp=STIFFNESS, kv=DAMPING)  # The joint's own range of force caps it.
    for geom in spec.geoms:
        geom.conaffinity, geom.friction[0] = 0, FRICTION
    spec.worldbody.first_body().add_freejoint()
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1), friction=(FRICTION, 0, 0))
    model = spec.compile()
    data = mujoco.MjData(model)
    data.qpos[2], data.qpos[7:] = HEIGHT, STANCE
    return model, data


def jostle_batch(path, targets, threads):
    """Time the actions, each with the assignment of targets and the reading of the state."""
    motor = jostle.Motor(target=STANCE, stiffness=STIFFNESS, damping=DAMPING)
    world, robot = jostle_a1(path, motor, dt=ACTION_TIME, threads=threads)
    batch = jostle.Batch(world, WORLDS)
    joints, base = batch[robot.joints], batch[robot.bodies[0]]

    def run():
        batch.reset()
        start = time.perf_counter()
        for action in range(ACTIONS):
            joints.target = targets[:, action]
            batch.step()
            state = base.position, base.rotation, base.velocity, base.angular_velocity
            state += joints.position, joints.velocity
        return (time.perf_counter() - start) / ACTIONS, state[0][:, 2].mean()

    return run


def mujoco_batch(path, targets, threads):
    model, data = mujoco_a1(path, ACTION_TIME / MUJOCO_STEPS, has_servos=True)
    datas, kind = [mujoco.MjData(model) for _ in range(threads)], mujoco.mjtState.mjSTATE_FULLPHYSICS
    first = np.empty(mujoco.mj_stateSize(model, kind))
    mujoco.mj_getState(model, data, first, kind)
    controls = targets.repeat(MUJOCO_STEPS, axis=1)
    states = np.ones((*controls.shape[:2], len(first)))

    def run():
        with rollout.Rollout(nthread=threads) as pool:
            start = time.perf_counter()
            pool.rollout(model, datas, first, controls, state=states)
            return (time.perf_counter() - start) / ACTIONS, states[:, -1, 3].mean()

    return run


def jostle_loop(path):
    world, robot = jostle_a1(path, None, dt=LOOP_DT, substeps=1)
    joints, rest = robot.joints, world.snapshot()

    def run():
        world.restore(rest)
        start = time.perf_counter()
        for _ in range(LOOP_STEPS):
            joints.apply_effort(STIFFNESS * (STANCE - joints.position) - DAMPING * joints.velocity)
            world.step()
        return (time.perf_counter() - start) / LOOP_STEPS, robot.bodies[0].position[2]

    return run


def mujoco_loop(path):
    def run():
        model, data = mujoco_a1(path, LOOP_DT, has_servos=False)
        start = time.perf_counter()
        for _ in range(LOOP_STEPS):
            data.qfrc_applied[6:] = STIFFNESS * (STANCE - data.qpos[7:]) - DAMPING * data.qvel[6:]
            mujoco.mj_step(model, data)
        return (time.perf_counter() - start) / LOOP_STEPS, data.qpos[2]

    return run


def jostle_posing(robot, poses):
    def run():
        joints, start = robot.joints, time.perf_counter()
        for pose in poses:
            joints.position = pose
        return (time.perf_counter() - start) / len(poses), robot.link("panda_link7").position[2]

    return run


def mujoco_posing(path, poses):
    model = mujoco.MjModel.from_xml_string(without("visual|collision", path))
    data, poses = mujoco.MjData(model), np.c_[poses, poses[:, -1]]  # The second finger mimics the first.

    def run():
        start = time.perf_counter()
        for pose in poses:
            data.qpos[:] = pose
            mujoco.mj_kinematics(model, data)
        return (time.perf_counter() - start) / len(poses), data.body("panda_link7").xpos[2]

    return run


def compare(label, threads, ours, theirs):
    """Print a row. Both runs give their time and a height in m, which shows that they did the same."""
    (time_a, height_a), (time_b, height_b) = map(
        min, zip(*[(ours(), theirs()) for _ in range(RUNS)], strict=True)
    )
    times = f"{time_a * 1e6:,.1f} | {time_b * 1e6:,.1f} | {time_b / time_a:.2f}"
    print(f"| {label} | {threads} | {times} | {height_a:.3f}, {height_b:.3f} |")


def least(call, count):
    """Return the least mean time of a call, in µs."""
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        for index in range(count):
            call(index)
        times.append((time.perf_counter() - start) / count * 1e6)
    return min(times)


def inverse_kinematics(world, robot, poses):
    """Solve for the hand's pose at random positions within the limits, from the middle of those."""
    hand, points, turns = robot.link("panda_hand"), [], []
    for pose in poses:
        robot.joints.position = pose
        points.append(hand.position)
        turns.append(hand.rotation)
    robot.joints.position = robot.joints.limits.mean(axis=1)
    reached = robot.inverse_kinematics(hand, points, turns)[1].mean()
    one = least(lambda i: robot.inverse_kinematics(hand, points[i], turns[i]), len(poses))
    print(f"\nInverse kinematics reaches {reached:.1%} of {len(poses)} poses, in {one:.0f} µs a call.")
    for threads in 1, 2:
        world.threads = threads
        each = least(lambda _: robot.inverse_kinematics(hand, points, turns), 1) / len(poses)
        print(f"With all in one call, with threads={threads}, a pose takes {each:.0f} µs.")
    far = least(lambda i: robot.inverse_kinematics(hand, np.add(points[i], (3, 0, 0)), turns[i]), 20)
    print(f"One that is out of reach takes {far:.0f} µs.")


def calls(path):
    """Time each call on one A1, and on a batch of them."""
    world, robot = jostle_a1(path, jostle.Motor(target=STANCE), threads=1)
    robots = jostle.Batch(world, WORLDS)[robot]
    table = {
        "joints.position": lambda robot, _: robot.joints.position,
        "joints.velocity": lambda robot, _: robot.joints.velocity,
        "joints.apply_effort": lambda robot, values: robot.joints.apply_effort(values),
        "joints.target =": lambda robot, values: setattr(robot.joints, "target", values),
        "joints.position =": lambda robot, values: setattr(robot.joints, "position", values),
        "jacobian": lambda robot, _: robot.jacobian("FR_toe"),
        "mass_matrix": lambda robot, _: robot.mass_matrix(),
        "inverse_dynamics": lambda robot, _: robot.inverse_dynamics(),
    }
    print(f"\n| call | one A1, µs | each of {WORLDS} on one thread, µs |\n|---|---|---|")
    for name, call in table.items():
        rows = np.tile(STANCE, (WORLDS, 1))
        one = least(lambda _, call=call: call(robot, STANCE), 200)
        each = least(lambda _, call=call, rows=rows: call(robots, rows), 10) / WORLDS
        print(f"| `{name}` | {one:.1f} | {each:.2f} |")


def main(folder):
    a1, panda = (next(folder.rglob(name), None) for name in ("a1.urdf", "panda.urdf"))
    if not (a1 and panda):
        sys.exit(f"{folder} must hold a1.urdf and panda.urdf")
    rng, world = np.random.default_rng(0), jostle.World()
    arm = world.add_urdf(panda, fixed_base=True)
    targets = STANCE + rng.uniform(-0.2, 0.2, (WORLDS, ACTIONS, len(STANCE)))
    poses = rng.uniform(*arm.joints.limits.T, (POSES, len(arm.joints)))
    print(f"| work | threads | jostle, µs | MuJoCo {mujoco.__version__}, µs | times its speed | heights, m |")
    print("|---|---|---|---|---|---|")
    for threads in 1, 2:
        runs = jostle_batch(a1, targets, threads), mujoco_batch(a1, targets, threads)
        compare(f"an action of {WORLDS} A1s on servos", threads, *runs)
    compare("a step of one A1 under torques", 1, jostle_loop(a1), mujoco_loop(a1))
    compare("posing the Panda", 1, jostle_posing(arm, poses), mujoco_posing(panda, poses))
    inverse_kinematics(world, arm, poses)
    calls(a1)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of visual meshes that are absent
        main(Path(sys.argv[1]))
