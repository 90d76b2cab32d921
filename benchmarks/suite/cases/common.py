"""What a quality case is, and how one is simulated."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any, SupportsFloat

import numpy as np

from benchmarks.suite.engines.base import Adapter
from benchmarks.suite.rotations import Array
from benchmarks.suite.scene import (
    Body,
    Scene,
    Sphere,
)


@dataclass(frozen=True)
class Result:
    value: SupportsFloat
    detail: str = ""
    valid: bool = True
    """False if a side condition failed, whatever the value."""


@dataclass(frozen=True)
class Case:
    measure: Callable[[Adapter], Result]
    what: str
    limit: float
    at_least: bool = False

    @property
    def rule(self) -> str:
        return f"{self.what} {'≥' if self.at_least else '≤'} {self.limit:g}"

    def run(self, adapter: Adapter) -> dict[str, Any]:
        result = self.measure(adapter)
        value = float(result.value)
        within = value >= self.limit if self.at_least else abs(value) <= self.limit
        return {"value": value, "passed": bool(within and result.valid), "detail": result.detail}


@dataclass(frozen=True)
class Track:
    """The state after each step, indexed [step, moving body, component]."""

    position: Array
    rotation: Array
    velocity: Array
    spin: Array


def simulate(adapter: Adapter, scene: Scene, seconds: float, threads: int = 1) -> Track:
    states = []
    with closing(adapter(scene, threads)) as engine:
        for _ in range(round(seconds / scene.dt)):
            engine.cancel_damping()
            engine.step()
            poses = [np.array(part, float) for part in engine.poses()]
            states.append(poses + [np.array(part, float) for part in engine.velocities()])
    return Track(*map(np.array, zip(*states, strict=True)))


def norm(vectors: Any) -> Any:
    return np.linalg.norm(vectors, axis=-1)


def percent_error(got: Any, expected: Any) -> Any:
    return 100 * (got / expected - 1)


def pivot(**pose: Any) -> Body:
    return Body(Sphere(0.01), kind="static", **pose)
