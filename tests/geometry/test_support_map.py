"""A hull's support map, against a look at every vertex."""

import numpy as np
import pytest

from jostle import Hull
from jostle.geometry.convex.support_map import HullLanes, farthest_vertex
from jostle.geometry.cooking.records import Geometry
from jostle.geometry.cooking.shapes import cook
from jostle.math import Vec3
from jostle.native import LANES, Array, Lanes, Record, Ref, kernel, lane, local


class Answer(Record):
    direction: Vec3
    in_lanes: int
    alone: int


class Job(Record):
    hull: Ref[Geometry]
    blocks: Array[Lanes[Answer]]


@kernel
def find_farthest(job: Job) -> None:
    hulls = local(HullLanes)
    hulls.resolution, hulls.cells = job.hull.resolution, -1
    for k in range(LANES):
        hulls.each[k] = job.hull
    for i in range(len(job.blocks)):
        block = job.blocks[i]
        block.in_lanes = hulls.farthest_vertices(block.direction)[1]
        for k in range(LANES):
            lane(block, k).alone = farthest_vertex(job.hull, lane(block, k).direction)


def cloud(name, count, rng):
    points = rng.normal(size=(count, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    if name == "cone":
        rim = points * (1, 1, 0)
        return np.vstack([rim / np.linalg.norm(rim, axis=1, keepdims=True), (0, 0, 1)])
    return points * {"ball": (1, 1, 1), "needle": (1, 0.01, 0.01), "disk": (1, 1, 0.002)}[name]


@pytest.mark.parametrize("count", [4, 16, 17, 41, 3000])
@pytest.mark.parametrize("name", ["ball", "needle", "disk", "cone"])
def test_it_finds_the_farthest_vertex(name, count):
    rng = np.random.default_rng(count)
    hull = Hull(cloud(name, count, rng))
    # Whole numbers lie on the borders of the cells.
    directions = np.vstack([rng.normal(size=(1600, 3)), rng.integers(-4, 5, (1600, 3))]).astype(np.float32)
    job = Job(hull=cook(hull))
    job.blocks.resize(len(directions) // LANES)
    job.blocks.view["direction"] = directions.reshape(-1, LANES, 3).swapaxes(1, 2)
    find_farthest(job)
    extents = directions @ hull._polytope.vertices.T
    for found in job.blocks.view["in_lanes"], job.blocks.view["alone"]:
        assert extents[np.arange(len(extents)), found.ravel()] == pytest.approx(extents.max(axis=1), abs=3e-6)
