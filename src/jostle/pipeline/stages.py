"""The stages as functions that users call one by one."""

from typing import Any, Protocol

from jostle.pipeline.arrays import MovingBodies, found_contacts, found_pairs, moving_bodies, solid_manifolds
from jostle.pipeline.data.contact_arrays import Contacts, Pairs
from jostle.pipeline.driver import Driver
from jostle.pipeline.physics import STAGES


class Driven(Protocol):
    @property
    def _driver(self) -> Driver: ...


class Steppable(Driven, Protocol):
    def _collision_view(self) -> Any: ...


class Step:
    """A step in progress. It ends unfinished if its world is edited, stepped or built again."""

    collision: Any
    """It has the queries of `World`."""
    dynamics: MovingBodies

    def __init__(self, driver: Driver) -> None:
        self._driver, self._next, self._result = driver, 0, object()
        driver.open_step = self
        self._moment = driver.moment

    def _run(self, stage: str) -> None:
        driver = self._driver
        if self._next == len(STAGES) or driver.open_step is not self or driver.moment != self._moment:
            raise ValueError(
                f"cannot {stage}: the world has changed since this physics was built; build again"
            )
        if stage != STAGES[self._next]:
            raise ValueError(f"the next stage is {STAGES[self._next]}, not {stage}")
        driver.run_stage(self._next)
        self._next += 1

    def __repr__(self) -> str:
        return f"<Step after {STAGES[self._next - 1]}>"


def _driver_of(world: Steppable) -> Driver:
    if not hasattr(world, "_driver"):
        raise TypeError(f"world must be a World, not {type(world).__name__}")
    return world._driver


def _checked(physics: Step, name: str = "", result: object = None) -> Driver:
    """Check that a stage was given a `Step` and the result of the stage before, and give the driver."""
    if not isinstance(physics, Step):
        raise TypeError(f"physics must be what pipeline.build returned, not {type(physics).__name__}")
    if name and result is not physics._result:
        raise ValueError(f"{name} must be what the stage before returned for this physics")
    return physics._driver


def build(world: Steppable) -> Step:
    """Stage 1: make the collision world and the dynamics world from the bodies' components."""
    driver = _driver_of(world)
    with driver.store.lock:
        driver.store.require_idle()
        physics = Step(driver)
        physics._run("build")
        driver.built, physics.collision = driver.moment, world._collision_view()
        physics.dynamics = moving_bodies(driver.physics)
    return physics


def broadphase(physics: Step) -> Pairs:
    """Stage 2: find the pairs whose boxes overlap, and that the filters allow."""
    driver = _checked(physics)
    with driver.store.lock:
        physics._run("broadphase")
        physics._result = pairs = found_pairs(driver.physics)
    return pairs


def narrowphase(physics: Step, pairs: Pairs) -> Contacts:
    """Stage 3: find the points at which the pairs touch, or may within the step."""
    driver = _checked(physics, "pairs", pairs)
    with driver.store.lock:
        physics._run("narrowphase")
        physics._result = contacts = found_contacts(driver.physics, solid_manifolds(driver.physics))
    return contacts


def solve(physics: Step, contacts: Contacts) -> None:
    """Stage 4: find the new velocities, and the motion over the substeps."""
    with _checked(physics, "contacts", contacts).store.lock:
        physics._run("solve")


def integrate(physics: Step) -> None:
    """Stage 5: find the new poses."""
    with _checked(physics).store.lock:
        physics._run("integrate")


def export(physics: Step, world: Steppable) -> None:
    """Stage 6: write poses and velocities to the bodies, all or none. No other stage changes the world."""
    driver = _checked(physics)
    if _driver_of(world) is not driver:
        raise ValueError("this physics was built from another world")
    with driver.store.lock:
        physics._run("export")
