"""The keywords of `World` and of bodies, for editors and type checkers. A test keeps them complete."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeAlias, TypedDict, TypeVar

from numpy.typing import ArrayLike

from jostle.shapes import Shape

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation

Shapes: TypeAlias = Shape | Iterable[Shape | None] | None
Texts: TypeAlias = str | Iterable[str]
Function = TypeVar("Function", bound=Callable[..., object])


def spelled_out(keywords: type) -> Callable[[Function], Function]:
    """Replace the `**` in a signature by these keywords, since `help` and notebooks do not read `Unpack`."""

    def decorate(function: Function) -> Function:
        signature, kind = inspect.signature(function), inspect.Parameter.KEYWORD_ONLY
        *named, _ = signature.parameters.values()
        named += [inspect.Parameter(name, kind, default=...) for name in keywords.__annotations__]
        vars(function)["__signature__"] = signature.replace(parameters=named)
        return function

    return decorate


class SettingKeywords(TypedDict, total=False):
    """The keywords of `World` and of `load`."""

    gravity: ArrayLike
    dt: float
    substeps: int
    iterations: int
    contact_margin: float
    bounce_threshold: float
    max_push_speed: float
    warm_start: bool
    sleep: bool
    sleep_speed: float
    incremental_static: bool
    incremental_dynamic: bool
    threads: int | None


class CharacterKeywords(TypedDict, total=False):
    """The components that the user may give to a character's body."""

    scale: ArrayLike
    velocity: ArrayLike
    friction: ArrayLike
    static_friction: ArrayLike | None
    restitution: ArrayLike
    rolling_friction: ArrayLike
    friction_combine: Texts
    restitution_combine: Texts
    surface_velocity: ArrayLike
    one_way: ArrayLike
    linear_damping: ArrayLike
    gravity_scale: ArrayLike
    lock: Texts
    layer: ArrayLike
    mask: ArrayLike
    group: ArrayLike
    trigger: ArrayLike
    asleep: ArrayLike
    name: Texts
    tag: ArrayLike
    color: ArrayLike | None


class CharacterOptions(CharacterKeywords, total=False):
    """The keywords of `Character` and `Characters`."""

    height: ArrayLike
    radius: ArrayLike
    up: ArrayLike | None
    mass: ArrayLike
    step_height: ArrayLike
    max_slope: ArrayLike
    strength: ArrayLike
    air_control: ArrayLike
    pushable: ArrayLike


class BodyKeywords(CharacterKeywords, total=False):
    """The keywords of `add_body`. They add the components that a character decides for itself."""

    motion: Texts
    position: ArrayLike
    rotation: ArrayLike | Rotation
    mass: ArrayLike
    density: ArrayLike
    inertia: ArrayLike
    center_of_mass: ArrayLike
    angular_velocity: ArrayLike
    angular_damping: ArrayLike


class BodyChanges(BodyKeywords, total=False):
    """The keywords of `Body.set`, which can also replace the shape."""

    shape: Shapes


class JointKeywords(TypedDict, total=False):
    """The keywords of `add_joint`."""

    name: Texts
    collide: ArrayLike
    break_force: ArrayLike
    break_torque: ArrayLike
    exact: ArrayLike
    friction: ArrayLike
    drag: ArrayLike
    armature: ArrayLike
    max_velocity: ArrayLike
