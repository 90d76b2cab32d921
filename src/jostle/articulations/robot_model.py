"""`RobotModel`, which says how a robot's bodies form trees, and which column each of their motions has.

A *column* is one of the robot's generalized velocities, as in its Jacobian. It drives one degree of freedom,
or several that are geared together.
"""

from typing import Annotated

from jostle.articulations.kinematics import place_link
from jostle.articulations.loading import add_base, add_dof, add_link, add_root, begin_multibody
from jostle.articulations.records import Dof, Multibody, TreeLink
from jostle.geometry.joint_axes import DISTANCE, RX
from jostle.math import Vec3
from jostle.native import (
    Array,
    CacheLine,
    Double,
    Long,
    Record,
    Ref,
    ThreadPool,
    address_of,
    double,
    kernel,
)
from jostle.native.runtime.calls import Result
from jostle.native.runtime.records import CACHE_LINE
from jostle.state.edit.kinematics import BodyFrame
from jostle.state.schema.joint import LOCKABLE_AXIS_BITS, JointState
from jostle.state.schema.tables import State
from jostle.state.storage.editor import Parameter

# The memory that a multibody needs for each of its links.
LINK_BYTES = TreeLink.dtype().itemsize + DISTANCE * (Dof.dtype().itemsize + 8)


class ModelBody(Record):
    """One body of a robot, with the joint by which it hangs. That at place i becomes link i + 1."""

    row: int  # in the first world
    joint: int  # its row in the first world, or −1 for a base
    parent: int  # a link
    floats: bool  # It is a base, and free.
    is_ball: bool
    columns: Annotated[Array[int], DISTANCE]  # of each axis, or −1
    ratio: Double  # of its joint's speed to that of its column

    # For inverse kinematics its joint's position is gear_ratio × an unknown + gear_offset.
    unknown: int  # a place in `Robot.joints`, or −1 if the joint stays as it is
    gear_ratio: Double
    gear_offset: Double


class RobotLink(Record, padding=8):
    """A link of a robot's file, as an argument."""

    link: Long  # of the multibody
    frame: BodyFrame


class RobotModel(Record):
    """A robot in every world of a store, with the arguments of the call that is under way."""

    state: Ref[State]
    bodies: Array[ModelBody]  # each after its parent
    listed: Array[int]  # for each of `Robot.joints`, the place of the body that hangs by it
    columns: int
    body_stride: int  # by how many rows one world follows another
    joint_stride: int

    # Threads take whole *shares* of a call's work. Each share has memory of its own.
    thread_pool: ThreadPool
    memory: Array[CacheLine]
    share_lines: Long
    shares: Long
    first: Long  # the first world, or the first target
    count: Long

    result: Ref[Result]
    link: Ref[RobotLink]
    values: Ref[Parameter]  # accelerations, or the positions to start from

    def share_start(self, share: int) -> int:
        """The first world or target of a share."""
        return self.first + self.count * share // self.shares

    def joint_of(self, body: ModelBody, world: int) -> JointState:
        return self.state.joints[body.joint + world * self.joint_stride]


@kernel
def lend_memory(model: RobotModel, share: int, multibody: Multibody) -> int:
    """Give a multibody room in a share's memory. Gives the address of the rest."""
    links = len(model.bodies) + 1
    address = multibody.links.borrow(address_of(model.memory[share * model.share_lines]), links)
    address = multibody.dofs.borrow(address, DISTANCE * links)
    return multibody.velocities.borrow(address, DISTANCE * links)


def lines_for(bodies: int, further_bytes: int) -> int:
    """Return how many cache lines a share needs. Each of up to eight arrays starts on a line of its own."""
    return ((bodies + 1) * LINK_BYTES + further_bytes) // CACHE_LINE + 9


@kernel
def _add_free_base(multibody: Multibody, state: State, row: int) -> None:
    """Add a base whose speeds are the velocity of its origin, and its angular velocity."""
    link = multibody.links[add_root(multibody, state, row, LOCKABLE_AXIS_BITS)]
    link.anchor, link.offset = (
        -state.bodies[row].center_of_mass,
        state.bodies[row].position - multibody.origin,
    )
    for axis in range(RX):
        multibody.dofs[link.first_dof + axis].speed = link.twist.velocity_at(link.offset)[axis]
    place_link(multibody, link)


@kernel
def _use_world_axes(multibody: Multibody, link: TreeLink) -> None:
    """Turn a ball joint's frame on the parent so that its axes are those of the world, for now."""
    parent = multibody.links[link.parent]
    frame, spin = parent.rotation * link.parent_frame, link.twist.angular - parent.twist.angular
    link.parent_frame, link.joint_rotation = parent.rotation.inverse(), frame * link.joint_rotation
    link.offset = frame.rotate(link.offset)
    for index in range(link.first_dof, link.stop_dof):
        multibody.dofs[index].speed = spin[multibody.dofs[index].axis - RX]
    place_link(multibody, link)


@kernel
def _free_main_axis(multibody: Multibody, link: TreeLink, joint: JointState) -> None:
    """Give a joint whose limits are equal its degree of freedom all the same, as it still has its column."""
    dof = multibody.dofs[add_dof(multibody, link, joint.main_axis)]
    dof.position, dof.armature = joint.axes[joint.main_axis].low, joint.axes[joint.main_axis].armature
    place_link(multibody, link)


@kernel
def load_robot(model: RobotModel, multibody: Multibody, world: int) -> None:
    """Read the robot of one world from the state."""
    state, first_row = model.state, world * model.body_stride
    begin_multibody(multibody, state.bodies[first_row + model.bodies[0].row].position)
    for place in range(len(model.bodies)):
        body, row = model.bodies[place], first_row + model.bodies[place].row
        if body.joint >= 0:
            joint_row = body.joint + world * model.joint_stride
            link = multibody.links[add_link(multibody, state, joint_row, row, body.parent)]
            if body.is_ball and link.stop_dof - link.first_dof == 3:
                _use_world_axes(multibody, link)
            elif link.stop_dof == link.first_dof and 0 <= state.joints[joint_row].main_axis < DISTANCE:
                _free_main_axis(multibody, link, state.joints[joint_row])
        elif body.floats:
            _add_free_base(multibody, state, row)
        else:
            add_base(multibody, state, row)


def origin_of(link: TreeLink, model: RobotModel) -> Vec3:
    """Where the origin of the call's link is, which is fixed on a link of the multibody."""
    return link.point(model.link.frame.position - double(model.state.bodies[link.row].center_of_mass))
