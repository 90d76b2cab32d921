"""Moves a dragged body while the world is paused, along with all that is joined to it."""

import numpy as np

from jostle.checks import Floats, Ints
from jostle.constants import MIN_SIZE, PUPPET_GAIN, PUPPET_MOMENTUM, PUPPET_STEPS, PUPPET_TOLERANCE
from jostle.geometry.joint_axes import AXES
from jostle.shapes.algebra import rotate
from jostle.state.schema.joint import LOCKABLE_AXIS_BITS
from jostle.viewer.actuators import hold_pose
from jostle.world import Body, World
from jostle.world.laws import NO_MOTOR_FIELDS

_LIMP = NO_MOTOR_FIELDS | dict.fromkeys(("friction", "drag", "armature", "limit_impedance"), 0.0)
_LIMP |= {"limit_stiffness": np.inf}


class Puppet:
    """Brings a point of a body to a goal, and keeps the joints around that body closed.

    This is inverse kinematics by simulation, so it serves any joints, limits, gears and loops. The point is
    pulled in a copy of the mechanism that has no gravity, colliders or motors, and the poses are copied back.
    A mechanism that hangs from nothing keeps its root in place, and is carried whole if it is held by that.
    """

    def __init__(self, world: World, body: Body, grip: Floats) -> None:
        """`grip` is the point, in the body's axes."""
        self._world, self._body, self._grip = world, body, grip
        joints, dynamic = world.joints, world.bodies.ids[world.bodies.motion == "dynamic"]
        ends, locked = np.array([joints.a, joints.b]), joints._stored("locked")
        holds, is_dynamic = (locked != 0) | (joints.kind == "distance"), np.isin(ends, dynamic)
        ids = _connected(body.id, ends[:, holds & is_dynamic.all(axis=0)])
        own = holds & np.isin(ends, ids).any(axis=0)
        self._bodies, self._joints = world.select(ids), joints[own]

        pinned = np.setdiff1d(ends[:, own], ids)
        if not len(pinned):  # A joint's body a is the one that is carried, so the root is on no such end.
            pinned = np.append(np.setdiff1d(ids, ends[0, own]), ids)[:1]
        is_rigid = pinned[0] in _connected(body.id, ends[:, own & (locked == LOCKABLE_AXIS_BITS)])
        self._copy = None if is_rigid and pinned[0] in ids else self._limp_copy(own, pinned[pinned >= 0])

    def _limp_copy(self, own: np.ndarray, pinned: Ints) -> World:
        """Copy the mechanism with its `own` joints. Its links all weigh 1 kg, so that none lags behind."""
        copy = World(threads=1)
        copy.restore(self._world.snapshot())
        copy.gravity, copy.sleep, copy.warm_start = (0, 0, 0), False, False
        copy.remove(copy.joints[~own])
        copy.remove(copy.bodies[~np.isin(copy.bodies.ids, np.append(self._bodies.ids, pinned))])
        store, joints, bodies = copy._store, copy.joints, copy.bodies
        for table in store.state.pushes, store.state.moves, store.state.efforts, store.state.tendons:
            table.resize(0)
        rows = joints._selection.rows()
        for axis in range(AXES):
            joints._change(rows, np.full(len(rows), axis), _LIMP)
        joints.break_force = joints.break_torque = np.inf

        # The size of a link sets both its inertia and how far it is pulled, which keeps the steps stable.
        links = copy.select(joints.a)
        centers = links.position + rotate(links.rotation.astype(float), links.center_of_mass.astype(float))
        arm = np.linalg.norm(self._grip - self._body.center_of_mass)
        self._size = max(arm, np.linalg.norm(joints.anchor_a - centers, axis=1).mean(), MIN_SIZE)
        inertia = np.full(3, self._size**2)
        bodies.set(shape=None, mass=1, inertia=inertia, center_of_mass=bodies.center_of_mass)
        bodies.set(velocity=(0, 0, 0), angular_velocity=(0, 0, 0))
        copy.select(pinned).motion = "static"
        return copy

    def move_to(self, goal: Floats) -> None:
        """Bring the point to a goal in the world, or as near to it as the joints allow."""
        if self._copy is None:
            self._bodies.position += goal - point_of(self._body, self._grip)
            return
        links = self._copy.select(self._bodies.ids)
        links = links[links.motion == "dynamic"]
        self._pull(self._copy, links.ids, goal)

        store, axial = self._world._store, self._joints[self._joints._stored("main_axis") >= 0]
        before = axial.position
        posed = self._world.select(links.ids)
        posed.set(
            position=links.position, rotation=links.rotation, velocity=(0, 0, 0), angular_velocity=(0, 0, 0)
        )
        # The angles count whole turns, which the poses do not tell.
        rows, angles = self._joints._selection.rows(), self._copy.joints._stored("angles")
        values = {"angles": angles, "is_warm": np.array([False])}
        store.edit_joints(rows, store.joints.assignment(rows, values))
        hold_pose(self._world, axial[np.abs(axial.position - before) > PUPPET_TOLERANCE])

    def _pull(self, copy: World, ids: Ints, goal: Floats) -> None:
        """Step the copy with a spring on the point until it rests. This is gradient descent with momentum."""
        body, links, size = copy.body(self._body.id), copy.select(ids), self._size
        for _ in range(PUPPET_STEPS):
            point = point_of(body, self._grip)
            error = (goal - point) / max(1.0, np.linalg.norm(goal - point) / size)
            body.apply_force(PUPPET_GAIN * error / copy.dt**2, point)
            copy.step()
            velocity, spin = links.velocity, links.angular_velocity
            links.set(velocity=PUPPET_MOMENTUM * velocity, angular_velocity=PUPPET_MOMENTUM * spin)
            if max(np.abs(velocity).max() / size, np.abs(spin).max()) * copy.dt < PUPPET_TOLERANCE:
                break


def point_of(body: Body, local: Floats) -> Floats:
    """Convert a point from a body's axes to the world's."""
    return body.position + rotate(body.rotation.astype(float), local)


def _connected(start: int, ends: Ints) -> Ints:
    """Return the ids that some pairs of ids, as (2, n), connect to one. They are sorted, and include it."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ids, places = np.unique(np.append(ends, start), return_inverse=True)
    graph = coo_array((np.ones(ends.shape[1]), places[:-1].reshape(2, -1)), (len(ids), len(ids)))
    labels = connected_components(graph, directed=False)[1]
    return ids[labels == labels[places[-1]]]  # type: ignore[no-any-return]
