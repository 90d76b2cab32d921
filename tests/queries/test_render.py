import numpy as np
import pytest
from scenery import random_scene

from jostle import Box, Plane, Sphere, World


def test_depth_and_ids_agree_with_rays_through_the_intrinsics_and_pose():
    world, _ = random_scene(np.random.default_rng(0))
    images = world.render((6, -5, 3), (0, 0, 0), width=48, height=36, mask=1, samples=2)
    rows, columns = np.indices((36, 48)).reshape(2, -1)
    local = np.linalg.solve(images.intrinsics, [columns, rows, np.ones(36 * 48)]).T
    hits = world.cast_rays(images.pose[:3, 3], local @ images.pose[:3, :3].T, mask=1)
    assert len(np.unique(images.body)) > 4
    assert (images.body.ravel() == hits.body).all()
    np.testing.assert_allclose(images.depth.ravel(), hits.distance / np.linalg.norm(local, axis=1), rtol=1e-6)


@pytest.mark.parametrize(("gravity", "up"), [((0, 0, -9), None), ((0, -9, 0), None), ((0, 0, 0), (0, 1, 0))])
def test_the_top_row_comes_first_and_the_field_of_view_is_vertical(gravity, up):
    world, top = World(gravity=gravity), np.array(up or np.divide(gravity, -9))
    ahead = np.array([5, 0, 0])
    world.add_body(Sphere(0.5), position=ahead + 4.5 * top + 2.5 * np.cross((1, 0, 0), top), color="red")
    images = world.render((0, 0, 0), ahead, up=up, width=61, height=41, fov=np.pi / 2)
    assert images.body[2, 40] == 0
    assert images.color[2, 40, 0] > 2 * int(images.color[2, 40, 1:].max())
    assert (images.body[8:] == -1).all()


def test_a_roof_casts_a_shadow_and_any_thread_count_draws_it_alike():
    world = World()
    world.add_body(Plane())
    view = {"eye": (0, 0, 1), "target": (0, 0, 0), "width": 32, "height": 32}
    sunny = world.render(**view)
    assert np.allclose(sunny.depth, 1)
    world.add_body(Box(20, 20, 1), position=(0, 0, 3))
    pictures = [world.render(**view).color for world.threads in (1, 3)]
    assert pictures[0].max() < sunny.color.min()
    assert (pictures[0] == pictures[1]).all()
    assert world.render(**view, samples=0).color.min() > pictures[0].max()


@pytest.mark.parametrize(
    "wrong", [{"target": (0, 0, 0)}, {"up": (2, 0, 0)}, {"width": 0}, {"fov": 60}, {"samples": -1}]
)
def test_bad_input(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        World().render(**{"eye": (0, 0, 0), "target": (1, 0, 0), **wrong})
