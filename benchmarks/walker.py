"""The walker in a batch, against MuJoCo's threaded `rollout`: python benchmarks/walker.py [WORLDS]

Both get the same bodies, servos, dt, threads and random targets. jostle's time includes assigning the targets
and reading the poses and velocities after each action; `rollout` does the like natively.
"""

import sys
import time

import mujoco
import numpy as np
from mujoco import rollout

import jostle
from jostle.gym import Walker, walker
from jostle.native.runtime.machine import cores

ACTIONS, STEPS_PER_ACTION = 50, 4


def text(numbers):
    return " ".join(map(str, np.ravel(numbers)))


def link_xml(world, body, parent_position):
    """A MuJoCo body with the world's axes, and those beyond it."""
    shape, inside = body.shape, "<freejoint/>"
    for joint in world.joints:
        if joint.a == body:
            anchor, axis, limits = map(text, (joint.anchor_a - body.position, walker.AXIS, joint.limits))
            inside = f'<joint name="{joint.id}" pos="{anchor}" axis="{axis}" range="{limits}"/>'
    if isinstance(shape, jostle.Box):
        size = f'type="box" size="{text([shape.x / 2, shape.y / 2, shape.z / 2])}"'
    else:
        size = f'type="capsule" size="{shape.radius} {shape.length / 2}"'
    inside += f'<geom {size} quat="{text(np.roll(body.rotation, 1))}" mass="{body.mass}" conaffinity="0"/>'
    inside += "".join(link_xml(world, joint.a, body.position) for joint in world.joints if joint.b == body)
    return f'<body pos="{text(body.position - parent_position)}">{inside}</body>'


def mujoco_model(world):
    servo, torso = walker.SERVO, world.body("torso")
    gains = f'kp="{servo.stiffness}" kv="{servo.damping}" forcerange="{-servo.max_force} {servo.max_force}"'
    servos = "".join(f'<position joint="{joint.id}" {gains}/>' for joint in world.joints)
    return mujoco.MjModel.from_xml_string(f"""
        <mujoco>
          <compiler angle="radian"/>
          <option timestep="{world.dt}" integrator="implicitfast"/>
          <default><geom friction="{torso.friction}"/></default>
          <worldbody><geom type="plane" size="0 0 1"/>{link_xml(world, torso, 0)}</worldbody>
          <actuator>{servos}</actuator>
        </mujoco>""")


def run_jostle(world, targets):
    batch = jostle.Batch(world, len(targets))
    bodies, joints = batch.bodies[:, 1:], batch.joints
    for action in range(ACTIONS):  # a rehearsal loads the kernels and grows the buffers
        joints.target = targets[:, action]
        batch.step(STEPS_PER_ACTION)
    batch.reset()
    start = time.perf_counter()
    for action in range(ACTIONS):
        joints.target = targets[:, action]
        batch.step(STEPS_PER_ACTION)
        state = bodies.position, bodies.rotation, bodies.velocity, bodies.angular_velocity
    return time.perf_counter() - start, state[0][:, 0, 2]


def run_mujoco(world, targets):
    model = mujoco_model(world)
    datas, kind = [mujoco.MjData(model) for _ in range(cores())], mujoco.mjtState.mjSTATE_FULLPHYSICS
    first = np.empty(mujoco.mj_stateSize(model, kind))
    mujoco.mj_getState(model, datas[0], first, kind)
    controls = targets.repeat(STEPS_PER_ACTION, axis=1)
    states = np.ones((*controls.shape[:2], len(first)))
    with rollout.Rollout(nthread=len(datas)) as threads:
        start = time.perf_counter()
        threads.rollout(model, datas, first, controls, state=states)
        return time.perf_counter() - start, states[:, -1, 3]


def run_environment(targets):
    envs = Walker(len(targets))
    envs.reset(seed=0)
    envs.step(targets[:, 0])
    start = time.perf_counter()
    for action in range(ACTIONS):
        observations, *_ = envs.step(targets[:, action] / walker.ACTION_RANGE)
    return time.perf_counter() - start, observations[:, 0]


def main(count):
    world = walker.walker_world()
    targets = np.random.default_rng(0).uniform(-0.3, 0.3, (count, ACTIONS, len(world.joints)))
    print(f"{count} walkers, {ACTIONS * STEPS_PER_ACTION} steps of {world.dt} s, {cores()} threads")
    runs = {
        f"MuJoCo {mujoco.__version__} rollout": run_mujoco(world, targets),
        "jostle Batch": run_jostle(world, targets),
        "jostle/Walker-v0": run_environment(targets),
    }
    reference = next(iter(runs.values()))[0]
    for label, (seconds, heights) in runs.items():
        rate = count * ACTIONS * STEPS_PER_ACTION / seconds
        print(f"{label:22}{rate:10,.0f} steps/s  {reference / seconds:5.2f} ×  height {heights.mean():.3f} m")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1024)
