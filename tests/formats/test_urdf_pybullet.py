"""What PyBullet adds to URDF, and the slips that it reads past."""

import math

import numpy as np
import pytest
import trimesh
from urdf_files import collision, inertial, joint, link, write

import jostle
from jostle import Hull, Mesh
from jostle.formats.urdf import read_urdf

pytestmark = pytest.mark.filterwarnings("error")
MESH = collision('<mesh filename="part.obj" scale="1 1 2"/>')
BALL = collision('<sphere radius="0.1"/>')


@pytest.fixture
def read(tmp_path):
    return lambda *elements: read_urdf(write(tmp_path, *elements))


def contact(**settings):
    return (
        f"<contact>{''.join(f'<{kind} value={str(value)!r}/>' for kind, value in settings.items())}</contact>"
    )


def save_cubes(folder, *headings):
    """Unit cubes with their low corners at x = 0, 3, 6 and so on, each after its heading."""
    cube, lines = trimesh.creation.box(bounds=[(0, 0, 0), (1, 1, 1)]), []
    for number, heading in enumerate(headings):
        lines += [heading, *(f"v {x + 3 * number} {y} {z}" for x, y, z in cube.vertices)]
        lines += [f"f {a - 8} {b - 8} {c - 8}" for a, b, c in cube.faces]
    (folder / "part.obj").write_text("\n".join(lines))


@pytest.mark.parametrize(
    ("headings", "hulls"),
    [
        (["o a", "o b"], 2),
        (["g a", "g b", "g a"], 3),
        (["o a\ng a", "o b\ng b"], 2),
        (["usemtl a", "usemtl b", "g"], 1),
    ],
)
def test_each_object_is_a_hull(tmp_path, read, headings, hulls):
    save_cubes(tmp_path, *headings)
    robot = read(link("a", inertial(), MESH))
    assert robot.links["a"].parts == range(hulls)
    assert robot.bodies[0].shape.volume == pytest.approx(2 * hulls if hulls > 1 else 14)


def test_the_sides_of_a_convex_solid_are_one_hull(tmp_path, read):
    cube = trimesh.creation.box()
    lines = [f"v {x} {y} {z}" for x, y, z in cube.vertices] + [
        f"g side\nf {a} {b} {c}" for a, b, c in cube.faces + 1
    ]
    (tmp_path / "part.obj").write_text("\n".join(lines))
    shape = read(link("a", inertial(), MESH)).bodies[0].shape
    assert isinstance(shape, Hull) and shape.volume == pytest.approx(2)


def test_a_ball_lies_in_the_tray(data):
    world = jostle.load(data / "urdf/pybullet_data/tray/tray.urdf")
    floor = world.cast_ray((0, 0, 1), (0, 0, -1)).point[2]
    ball = world.add_body(jostle.Sphere(0.02), position=(0, 0, 0.2))
    world.step(60)
    assert floor < 0.02 and ball.position[2] == pytest.approx(floor + 0.02, abs=1e-3)


@pytest.mark.parametrize("owner", ["collision", "link"])
def test_a_concave_collider_is_its_triangles(tmp_path, owner):
    save_cubes(tmp_path, "", "")
    path = write(tmp_path, link("a", inertial(0), MESH).replace(f"<{owner}", f'<{owner} concave="yes"'))
    world = jostle.load(path)
    assert isinstance(world.bodies[0].shape, Mesh) and read_urdf(path).links["a"].parts == range(24)
    assert world.cast_ray((2, 0.5, 5), (0, 0, -1)) is None
    assert world.cast_ray((3.5, 0.5, 5), (0, 0, -1)).point[2] == pytest.approx(2)


@pytest.mark.parametrize("normal", [(0, 0, 1), (0, 0, -2), (1, -2, 2)])
def test_a_plane(tmp_path, normal):
    form = '<plane normal="{} {} {}"/>'.format(*normal)
    world = jostle.load(write(tmp_path, link("a", inertial(0), collision(form))))
    up = np.array(normal) / np.linalg.norm(normal)
    hit = world.cast_ray(3 * up, -up)
    assert hit.distance == pytest.approx(3, abs=1e-5) and hit.normal == pytest.approx(up, abs=1e-6)


def test_merged_links_keep_their_own_materials(read):
    (body,) = read(
        link("a", inertial(), contact(lateral_friction=1.5, restitution=0.3), BALL, BALL),
        link("b", contact(restitution=0.3), BALL),
        link("c", contact(lateral_friction=0.1)),
        joint("ab", "fixed", "a", "b"),
        joint("ac", "fixed", "a", "c"),
    ).bodies
    assert body.components["restitution"] == 0.3 and "friction" not in body.components
    assert [(part.friction, part.restitution) for part in body.shape.parts] == [(1.5, None)] * 2 + [
        (None, None)
    ]


def test_frictions_multiply(tmp_path):
    world = jostle.World(gravity=(0, 0, -10))
    world.add_body(jostle.Plane(), friction=0.8)
    path = write(tmp_path, link("a", inertial(), contact(lateral_friction=0.25), collision()))
    (box,) = world.add_urdf(path, position=(0, 0, 0.05)).bodies
    box.velocity = 2, 0, 0
    world.step(30)
    assert box.velocity[0] == pytest.approx(2 - 0.8 * 0.25 * 10 * 0.5, rel=0.01)


@pytest.mark.parametrize("radius", [0.1, 0.5])
def test_rolling_friction_is_a_length(tmp_path, radius):
    world = jostle.World(gravity=(0, 0, -10))
    world.add_body(jostle.Plane())
    material = contact(rolling_friction=0.01, spinning_friction=0.01)
    path = write(
        tmp_path, link("a", inertial(1, (0, 0, 0)), material, collision(f'<sphere radius="{radius}"/>'))
    )
    (ball,) = world.add_urdf(path, position=(0, 0, radius)).bodies
    ball.velocity, ball.angular_velocity = (2, 0, 0), (0, 2 / radius, 0)
    world.step(60)
    assert 2 - ball.velocity[0] == pytest.approx(5 / 7 * 10 * 0.01 / radius, rel=0.03)


def test_one_warning_names_the_settings_that_are_ignored(read):
    read(link("a", inertial(), BALL, contact(contact_cfm=0, contact_erp=1, spinning_friction=0)))
    with pytest.warns(UserWarning, match="ignored <damping>, <spinning_friction>, <stiffness> in") as caught:
        read(
            link("a", inertial(), BALL, contact(stiffness=3e4, damping=1e3)),
            link("b", inertial(), BALL, contact(stiffness=3e4, spinning_friction=0.1)),
            joint("j", "continuous", "a", "b"),
        )
    assert len(caught) == 1


def test_a_zero_inertia_comes_from_the_colliders(read):
    def inertia(moments, *more):
        box = collision('<box size="1 2 3"/>')
        return read(link("a", inertial(12, moments), box, *more)).bodies[0].components["inertia"]

    assert inertia((0, 0, 0)) == pytest.approx(np.diag([13, 10, 5]))
    assert inertia((0, 0, 0), contact(inertia_scaling=3)) == pytest.approx(np.diag([39, 30, 15]))
    assert inertia((1, 1, 1), contact(inertia_scaling=3)) == pytest.approx(np.diag([3, 3, 3]))
    with pytest.warns(UserWarning, match="inertia of link 'a'"):
        assert inertia((1, 1, 0)) == pytest.approx(np.diag([13, 10, 5]))


def test_a_placeholder_inertia_of_a_lone_object_is_replaced(read):
    def moment(*elements):
        return read(*elements).bodies[0].components["inertia"][0, 0]

    cube, large = (inertial(0.06, (1, 1, 1)), collision()), collision('<box size="1 1 1"/>')
    with pytest.warns(UserWarning, match="inertia of link 'a'"):
        assert moment(link("a", *cube)) == pytest.approx(1e-4)
    assert moment(link("a", *cube, large.replace("collision", "visual"))) == 1
    assert moment(link("a", *cube), link("b", *cube), joint("j", "continuous", "a", "b")) == 1


def test_slips_are_mended_with_a_warning(read):
    limit = '<limit lower="-1.57." upper="0.5f"/>'
    with pytest.warns(UserWarning, match="read '1 2 3 4' as '1 2 3' in line 5, and mended 2 more"):
        robot = read(
            link("a", inertial()),
            link("b", inertial()),
            joint("j", "revolute", "a", "b", limit, xyz="1 2 3 4"),
        )
    assert robot.joints[0].limits == (-1.57, 0.5)
    assert list(robot.bodies[1].components["position"]) == [1, 2, 3]


def test_leftover_substitutions(tmp_path, read, monkeypatch):
    monkeypatch.setenv("HEIGHT", "5")
    save_cubes(tmp_path, "")
    mesh = collision(
        f'<mesh filename="file://$(find {tmp_path.name})/part.obj"/>', xyz="0 0 $(optenv HEIGHT 2)"
    )
    (part,) = read(link("a", inertial(), mesh)).bodies[0].shape.parts
    assert (part.position[2], part.shape.volume) == (2, pytest.approx(1))


def test_a_mesh_without_any_number_is_a_point(tmp_path, read):
    (tmp_path / "part.obj").write_text("v nan nan nan\n" * 3 + "f 1 2 3\n")
    with pytest.warns(UserWarning, match=r"a point for file 'part\.obj'"):
        assert read(link("a", inertial(), MESH)).bodies[0].shape.radius == 0.001
    (tmp_path / "part.obj").write_text("v nan nan nan\nv 0 0 0\nv 1 0 0\nf 1 2 3\n")
    with pytest.raises(jostle.FormatError, match="must be finite"):
        read(link("a", inertial(), MESH))


@pytest.mark.parametrize("huge", ["1e16", "3.4e38", "1.79769e308", "1e999", "inf", "Infinity"])
def test_a_huge_limit_is_none(tmp_path, huge):
    limits = (
        f'<limit lower="-{huge}" upper="{huge}" effort="{huge}" velocity="{huge}"/>',
        f'<limit upper="{huge}"/>',
    )
    joints = joint("j", "revolute", "a", "b", limits[0]), joint("k", "prismatic", "b", "c", limits[1])
    path = write(tmp_path, *(link(name, inertial()) for name in "abc"), *joints)
    robot = jostle.World().add_urdf(path, motor=jostle.Motor(target=0))
    assert robot.joints.limits.tolist() == [[-math.inf, math.inf], [0, math.inf]]
    assert read_urdf(path).joints[0].effort == read_urdf(path).joints[0].max_velocity == math.inf
