import numpy as np
import pytest

from jostle.constants import MAX_TREE_DEPTH
from jostle.geometry.bvh.bounds import Bounds
from jostle.geometry.bvh.building import build_single
from jostle.geometry.bvh.tree import OverlapTraversal, Tree
from jostle.native import RETRY, Array, Record, kernel, local


class Search(Record):
    tree: Tree
    bounds: Bounds
    found: Array[int]


@kernel
def search(job: Search) -> None:
    traversal = local(OverlapTraversal)
    traversal.begin(0)
    job.found.resize(0)
    while traversal.next(job.tree, job.bounds):
        job.found.append(traversal.item)


def centers(layout, count, rng):
    points = rng.uniform(-10, 10, (count, 3))
    if layout == "one far away":
        points[:1] = 1e6
    if layout == "one point":
        points *= 0
    if layout == "exponential":
        points *= 2.0 ** rng.uniform(-60, 60, (count, 1))
    return points


@pytest.mark.parametrize("layout", ["even", "one far away", "one point", "exponential"])
@pytest.mark.parametrize("count", [0, 1, 8, 9, 70, 3000])
def test_an_overlap_traversal_finds_what_brute_force_does(layout, count):
    rng, job = np.random.default_rng(count), Search()
    middle, half = centers(layout, count, rng), rng.uniform(0, 1, (count, 3))
    job.tree.leaves.resize(count)
    leaves = job.tree.leaves.view
    leaves["bounds"], leaves["item"] = np.stack([middle - half, middle + half], 1), np.arange(count)
    boxes = leaves["bounds"].copy()
    while build_single(job.tree) == RETRY:
        assert job.make_room()
    assert job.tree.nodes.view["depth"].max() <= (7 if layout != "exponential" else MAX_TREE_DEPTH)
    job.found.resize(count)
    for low in rng.uniform(-8, 2, (20, 3)).astype(np.float32):
        job.bounds = low, low + 6
        search(job)
        expected = np.flatnonzero(((boxes[:, 0] <= low + 6) & (boxes[:, 1] >= low)).all(axis=1))
        assert sorted(job.found.view) == expected.tolist()
