"""The stages' results as NumPy arrays."""

from dataclasses import dataclass

import numpy as np

from jostle.checks import frozen
from jostle.pipeline.data.bodies import damped_share
from jostle.pipeline.data.contact_arrays import Column, Contacts, Pairs, contact_geometry
from jostle.pipeline.data.manifolds import SOLID
from jostle.pipeline.physics import Physics


@dataclass(frozen=True, eq=False)
class MovingBodies:
    """The dynamics world at the start of the step, a row for each body that is awake and not static."""

    ids: Column
    inverse_mass: Column
    """(n, 3) in 1/kg, along each world axis; 0 where the body is locked or kinematic."""
    inverse_inertia: Column
    """(n, 3, 3) in world axes."""
    velocity: Column
    angular_velocity: Column
    acceleration: Column
    """From gravity, forces and damping."""


def moving_bodies(physics: Physics) -> MovingBodies:
    """Copy the dynamics world into arrays."""
    bodies = physics.dynamics.bodies.view[1:]
    ids = physics.state.bodies.view["id"][bodies["row"]]
    force_share, torque_share = (
        damped_share(physics.state.bodies.view[name][bodies["row"]], physics.dynamics.dt)
        for name in ("linear_damping", "angular_damping")
    )
    root = bodies["inverse_inertia_root"]
    columns = (bodies[name] for name in ("velocity", "angular_velocity", "acceleration"))
    inverse_mass = bodies["inverse_mass"] / np.reshape(force_share, (-1, 1))
    outer = root[:, :, :, None] * root[:, :, None, :]  # On ARM, `einsum` would fuse these with their sum.
    inverse_inertia = (outer[:, 0] + outer[:, 1] + outer[:, 2]) / np.reshape(torque_share, (-1, 1, 1))
    return MovingBodies(*map(frozen, (ids, inverse_mass, inverse_inertia, *columns)))


def found_pairs(physics: Physics) -> Pairs:
    """Copy the broadphase's pairs into arrays."""
    ids, pairs = physics.state.bodies.view["id"], physics.contacts.pairs.view
    return Pairs(frozen(ids[pairs["a"]]), frozen(ids[pairs["b"]]))


def solid_manifolds(physics: Physics) -> Column:
    """The indices of the manifolds that have points and can push, in the order of their pairs."""
    pairs, manifolds = physics.contacts.pairs.view, physics.contacts.manifolds.view
    counts = pairs["count"]
    indices = np.repeat(pairs["first"] - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
    dynamic = physics.collision.colliders.view["dynamic"]
    yields = np.repeat(dynamic[pairs["a"]] | dynamic[pairs["b"]], counts)
    return indices[yields & (manifolds["count"][indices] > 0) & (manifolds["role"][indices] == SOLID)]  # type: ignore[no-any-return]


def found_contacts(physics: Physics, indices: Column) -> Contacts:
    """Copy the manifolds at some indices into arrays."""
    ids = physics.state.bodies.view["id"]
    manifolds = physics.contacts.manifolds.view[indices]
    colliders = physics.collision.colliders.view
    # The nearer center of mass gives the more precise origin.
    from_a = np.abs(manifolds["arm_a"]).max(axis=1) <= np.abs(manifolds["arm_b"]).max(axis=1)
    rows = np.where(from_a, manifolds["a"], manifolds["b"])
    arm = np.where(from_a[:, None], manifolds["arm_a"], manifolds["arm_b"])
    origin = colliders["position"][rows] + colliders["center"][rows] + arm
    columns = ids[manifolds["a"]], ids[manifolds["b"]], *contact_geometry(manifolds, origin)
    return Contacts(*map(frozen, columns))
