"""Hooks: users' functions that see a stage's results as arrays, and may change some of them."""

import weakref
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from jostle import checks
from jostle.constants import FAR, MAX_COEFFICIENT, MAX_SPEED
from jostle.pipeline.arrays import found_contacts, found_pairs, solid_manifolds
from jostle.pipeline.data.contact_arrays import Column, Contacts, Pairs
from jostle.pipeline.data.keys import ROW_BITS
from jostle.pipeline.physics import STAGES, Physics
from jostle.state.storage.store import Store

Hook = Callable[[Any, Any], object]
HOOK_STAGES = {"pairs": STAGES.index("broadphase"), "contacts": STAGES.index("narrowphase")}


def hook_name(hook: Hook) -> str:
    """Name a hook in a message."""
    return getattr(hook, "__name__", None) or repr(hook)


class _Editable:
    """Rows of which some columns may be written to, or replaced."""

    _editable: ClassVar[tuple[str, ...]]

    def __setattr__(self, name: str, value: object) -> None:
        if name not in self._editable:
            raise AttributeError(f"a hook cannot assign {name!r}, only {', '.join(self._editable)}")
        object.__setattr__(self, name, value)


class PairRows(_Editable, Pairs):
    """What a hook on pairs gets."""

    _editable = ("enabled",)
    enabled: Column
    """Clear it, and the two bodies neither collide nor sense each other in this step."""


class ContactRows(_Editable, Contacts):
    """What a hook on contacts gets. It may also write `normal`, which is then made a unit vector."""

    _editable = ("enabled", "normal", "friction", "restitution", "surface_velocity", "mass_scale")
    enabled: Column
    friction: Column
    """The coefficient of sliding. Where a hook changes it, the new value holds for sticking too."""
    restitution: Column
    surface_velocity: Column
    """(n, 3) in m/s: of the surface of `b` relative to that of `a`, beyond the bodies' own motion."""
    mass_scale: Column
    """(n, 2) factors on how far `a` and `b` yield: on their inverse mass and inertia. 0 does not yield."""


class Hooks:
    """A world's hooks, in the order in which they were added."""

    def __init__(self, world: object) -> None:
        self._world = weakref.ref(world)
        self.entries: list[tuple[int, Hook]] = []  # each with the stage that it follows

    def run_after(self, stage: int, store: Store, physics: Physics) -> None:
        """Call the hooks of a stage on its results, and take in what they have changed."""
        for hook in [hook for after, hook in self.entries if after == stage]:
            offer = _offer_pairs if stage == HOOK_STAGES["pairs"] else _offer_contacts
            rows, take_back = offer(physics)
            with store.forbidding_edits("a hook"):
                hook(self._world(), rows)
            try:
                take_back()
            except (TypeError, ValueError) as error:
                raise type(error)(f"after the hook {hook_name(hook)}: {error}") from None


def _keys(records: Column) -> Column:
    keys: Column = records["a"].astype(np.int64) << ROW_BITS | records["b"]
    return keys


def _enabled(rows: PairRows | ContactRows) -> Column:
    return np.broadcast_to(checks.flags("enabled", rows.enabled, (), len(rows)), len(rows))


def _offer_pairs(physics: Physics) -> tuple[Pairs, Callable[[], None]]:
    """The pairs as arrays for a hook, and the function that takes its changes back."""
    rows, pairs = PairRows(**vars(found_pairs(physics))), physics.contacts.pairs
    rows.enabled = np.ones(len(rows), bool)
    return rows, lambda: pairs.assign(pairs.view.compress(_enabled(rows)))


def _offer_contacts(physics: Physics) -> tuple[Pairs, Callable[[], None]]:
    """The manifolds as arrays for a hook, and the function that checks its changes and takes them back."""
    indices, manifolds = solid_manifolds(physics), physics.contacts.manifolds.view
    rows, count = ContactRows(**vars(found_contacts(physics, indices))), len(indices)
    rows.enabled = np.ones(count, bool)
    rows.mass_scale = np.column_stack([manifolds[f"mass_scale_{end}"][indices] for end in "ab"])
    for name in "normal", "friction", "restitution", "surface_velocity":
        setattr(rows, name, manifolds[name][indices])

    def within(name: str, shape: checks.Dimensions, low: float, high: float) -> Column:
        values = checks.within(name, getattr(rows, name), shape, count, low=low, high=high)
        return np.broadcast_to(values, (count, *shape))

    def take_back() -> None:
        before = manifolds[indices]
        manifolds["count"][indices[~_enabled(rows)]] = 0
        friction = within("friction", (), 0, MAX_COEFFICIENT).astype(np.float32)
        changed = friction != manifolds["friction"][indices]
        for name in "friction", "static_friction":
            manifolds[name][indices[changed]] = friction[changed]
        manifolds["restitution"][indices] = within("restitution", (), 0, MAX_COEFFICIENT)
        manifolds["surface_velocity"][indices] = within(
            "surface_velocity", (3,), -4 * MAX_SPEED, 4 * MAX_SPEED
        )
        scales = within("mass_scale", (2,), 0, MAX_COEFFICIENT)
        manifolds["mass_scale_a"][indices], manifolds["mass_scale_b"][indices] = scales.T
        normal = np.broadcast_to(checks.finite("normal", rows.normal, (3,), count), (count, 3))
        size = np.abs(normal).max(axis=1)
        checks.require("normal", normal, size > 0, "a direction, not zero", (3,))
        turned = (normal != manifolds["normal"][indices]).any(axis=1)  # the others keep their bits
        x, y, z = (normal[turned] / size[turned, None]).T
        manifolds["normal"][indices[turned]] = (np.array([x, y, z]) / np.sqrt(x * x + y * y + z * z)).T
        # The cache is for what was measured, so a pair with a changed manifold stays out of it.
        edited, pairs = before[before != manifolds[indices]], physics.contacts.pairs.view
        pairs["drift"][np.isin(_keys(pairs), _keys(edited))] = FAR

    return rows, take_back
