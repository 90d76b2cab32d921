"""The kernels that are compiled on their own, each with all that it calls."""

from collections.abc import Callable
from typing import Any

from jostle.articulations.inverse_kinematics import solve_targets
from jostle.articulations.robot_dynamics import find_efforts, find_jacobians, find_mass_matrices
from jostle.collision.queries.character_calls import control_characters
from jostle.collision.queries.rays import cast_ray_all, cast_rays
from jostle.collision.queries.rendering import draw
from jostle.collision.queries.shapes import closest_points, query_box, query_shape
from jostle.collision.queries.single import ask_one
from jostle.geometry.bvh.building import build_single
from jostle.geometry.cooking.hulls import plan_hull, write_hull
from jostle.native import Kernel
from jostle.native.runtime.threads import work
from jostle.pipeline.build.build_worlds import update_colliders
from jostle.pipeline.driver import lazy_kernels
from jostle.pipeline.loop import run_stages
from jostle.pipeline.physics import Physics
from jostle.pipeline.sleep.waking_on_edit import locate_edit, wake_around_edit
from jostle.shapes.polygons import measure
from jostle.shapes.quickhull.building import build_hull
from jostle.state.edit import (
    actions,
    characters,
    fields,
    joint_calls,
    joint_rotations,
    kinematics,
    posing,
    vehicle_calls,
)
from jostle.state.edit.joint_addition import append_joints
from jostle.state.storage import editor
from jostle.state.storage.joint_bits import derive_rows
from jostle.state.storage.removal import finish_removal
from jostle.state.storage.step_buffer import pack, scan_dirty, unpack

# The test suite fails if it sees a kernel run that is neither here nor in the driver's `lazy_kernels`.
CALLED_FROM_PYTHON: tuple[Callable[..., Any], ...] = (
    *(run_stages, work, build_single),
    *(build_hull, measure, plan_hull, write_hull),
    *(locate_edit, wake_around_edit, update_colliders),
    *(editor.begin_writing, editor.finish_writing, editor.wake_jointed, derive_rows),
    *(fields.read_body_field, fields.read_joint_field, fields.assign_fields, fields.append_bodies),
    *(append_joints, finish_removal),
    *(actions.push, actions.strike, actions.move, posing.set_positions, posing.set_velocities),
    *(kinematics.read_origins, kinematics.read_rotations, kinematics.read_matrices, kinematics.make_matrices),
    *(kinematics.read_velocities, kinematics.read_momenta, kinematics.interpolate),
    *(joint_rotations.read_joint_rotations, joint_rotations.aim_motors),
    *(joint_calls.read_positions, joint_calls.read_speeds, joint_calls.read_directions),
    *(
        joint_calls.read_anchors,
        joint_calls.read_efforts,
        joint_calls.read_limits,
        joint_calls.read_axis_field,
    ),
    *(
        joint_calls.read_motor_field,
        joint_calls.assign_motor_field,
        joint_calls.drive,
        joint_calls.set_controls,
    ),
    *(find_jacobians, find_mass_matrices, find_efforts, solve_targets),
    *(vehicle_calls.read_vehicle_field, vehicle_calls.assign_vehicle_field),
    *(vehicle_calls.drive_vehicles, vehicle_calls.read_wheel_matrices),
    *(scan_dirty, pack, unpack),
    *(ask_one, cast_rays, cast_ray_all, closest_points, query_shape, query_box, draw),
    *(control_characters, characters.read_feet, characters.read_character_velocities),
)


def entry_kernels() -> dict[str, Kernel]:
    """All that `jostle compile` builds, by name."""
    kernels = [kernel for _, kernel in lazy_kernels(Physics())] + list(map(Kernel.of, CALLED_FROM_PYTHON))
    return {kernel.name: kernel for kernel in kernels}
