"""How far MJCF models drift from MuJoCo: python benchmarks/mjcf.py [MODEL.xml ...]

Each model runs for half a second under constant controls, without contacts or fluids. The figures are the
most by which any joint differs at any step, in rad or m, over three random controls. All but the last are
from MuJoCo at a twentieth of the file's time step. Without arguments, the models are Gymnasium's.
"""

import sys
import warnings
from pathlib import Path

import gymnasium
import mujoco
import numpy as np

import jostle

SECONDS, REFINEMENT = 0.5, 20


def mujoco_positions(path, control, steps, refinement):
    model = mujoco.MjModel.from_xml_path(str(path))
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    model.opt.density = model.opt.viscosity = 0
    # MuJoCo softens a limit that is too quick for its step, so the finer run has to be told to.
    times = model.jnt_solref[:, 0]
    times[times > 0] = np.maximum(times[times > 0], 2 * model.opt.timestep)
    model.opt.timestep /= refinement
    data, places = (
        mujoco.MjData(model),
        model.jnt_qposadr[model.jnt_type >= mujoco.mjtJoint.mjJNT_SLIDE.value],
    )
    data.ctrl[:], positions = control, []
    for _ in range(steps):
        mujoco.mj_step(model, data, refinement)
        positions.append(data.qpos[places])
    return np.array(positions)


def jostle_positions(path, control, steps, **settings):
    with warnings.catch_warnings(action="ignore"):
        world = jostle.load(path, **settings)
    (robot,), positions = world.robots, []
    robot.bodies.shape = None  # They keep their masses.
    robot.control = control
    for _ in range(steps):
        world.step()
        positions.append(robot.joints.position)
    return np.array(positions)


def drifts(path, seed):
    model = mujoco.MjModel.from_xml_path(str(path))
    low, high = np.where(model.actuator_ctrllimited[:, None], model.actuator_ctrlrange, (-1, 1)).T
    run = path, np.random.default_rng(seed).uniform(low, high), round(SECONDS / model.opt.timestep)
    reference, theirs, ours = (
        mujoco_positions(*run, REFINEMENT),
        mujoco_positions(*run, 1),
        jostle_positions(*run),
    )
    pairs = (
        (ours, reference),
        (jostle_positions(*run, substeps=32), reference),
        (theirs, reference),
        (ours, theirs),
    )
    return [abs(one - other).max(initial=0) for one, other in pairs]


if __name__ == "__main__":
    mujoco.set_mju_user_warning(lambda message: None)
    assets = Path(gymnasium.__file__).parent / "envs" / "mujoco" / "assets"
    print("| model | jostle | with `substeps=32` | MuJoCo at the file's step | between the two |")
    print("|---" * 5 + "|")
    for path in map(Path, sys.argv[1:] or sorted(assets.glob("*.xml"))):
        worst = np.max([drifts(path, seed) for seed in range(3)], axis=0)
        print(f"| {path.stem} | {' | '.join(f'{drift:.3f}' for drift in worst)} |", flush=True)
