"""What MJCF files say of bodies, masses, poses and contacts, against what MuJoCo reads in them."""

import itertools
import warnings

import mujoco
import numpy as np
import pytest
import trimesh
from mjcf_files import GYMNASIUM, MENAGERIE, assert_same_masses, assert_same_model, loaded, oracle, write
from PIL import Image
from scipy.spatial.transform import Rotation

import jostle
from jostle.drawing.mesh_cache import MeshCache

BOX = '<geom type="box" size=".1 .2 .3"/>'
ORIENTATIONS = (
    'quat="1 2 3 4"',
    'euler="10 20 130"',
    'axisangle="1 2 3 50"',
    'xyaxes="1 2 3 0 1 -1"',
    'zaxis="1 2 -3"',
    'zaxis="0 0 -2"',
)


def body(*inside, attributes=""):
    return f"<body {attributes}>{''.join(inside)}</body>"


def free(*inside, attributes=""):
    return body("<freejoint/>", *inside, attributes=attributes)


TURNED = "".join(
    free(f'<geom type="box" size=".1 .2 .3" {turn}/><site name="s{i}" {turn}/>', attributes=turn)
    for i, turn in enumerate(ORIENTATIONS)
)
MODELS = {
    "orientations": [TURNED],
    **{
        f"eulerseq {order}": [TURNED, f'<compiler angle="radian" eulerseq="{order}"/>']
        for order in ("XYZ", "zxz", "yXz")
    },
    "shapes": [
        "".join(
            free(f'<geom type="{kind}" {size} {weight}/><geom size=".01" pos="0 1 0"/>')
            for kind in ("capsule", "cylinder", "box", "ellipsoid")
            for size in ('size=".1 .2 .3" euler="1 20 3"', 'size=".1" fromto="1 2 3 .5 1 4"')
            for weight in ('mass="3"', 'density="20"')
        )
    ],
    "classes": [
        body(
            '<joint/><geom/><geom class="main" size=".3"/><geom size=".05" quat="1 0 1 0"/>',
            body('<joint class="b"/><geom class="b" zaxis="1 1 0"/>', body('<geom pos="0 0 1"/>')),
            attributes='childclass="a"',
        ),
        '<default><geom density="7"/><default class="a"><geom type="box" size=".1 .2 .3" euler="30 0 0"/>'
        '<joint axis="1 1 0" ref="20"/><default class="b"><geom size=".4"/><joint type="slide"/>'
        "</default></default></default>",
    ],
    "frames": [
        '<frame pos="1 2 3" euler="10 20 30" childclass="c">'
        + body(
            '<frame pos="0 1 0" euler="90 0 0"><joint pos=".1 .2 .3"/><geom/>',
            '<site name="s" fromto="0 0 0 1 1 0" type="capsule"/>',
            f'<frame zaxis="1 0 1">{body("<joint/><geom/>")}</frame></frame>',
        )
        + "</frame>",
        '<default><default class="c"><geom type="box" size=".1 .2 .3"/></default></default>',
        '<keyframe><key name="k" qpos="1 2" qvel="3 4"/></keyframe>',
    ],
    "joints and keyframes": [
        body(BOX, attributes='mocap="true" pos="1 1 1"')
        + free(
            BOX,
            body(
                '<joint type="slide" axis="1 0 1" ref=".3"/><joint pos="0 .1 0" ref="400"/>',
                '<joint name="j" pos=".2 0 0" axis="0 1 0"/><geom size=".1" pos="0 0 1"/>',
                body(body('<joint type="ball" pos="0 0 .4"/>', BOX), attributes='pos="0 1 0" euler="0 9 0"'),
                attributes='pos="1 0 0" euler="40 0 0"',
            ),
            attributes='pos="0 0 2" euler="0 0 70"',
        ),
        '<actuator><motor joint="j" ctrlrange="-1 1"/></actuator>',
        '<keyframe><key name="k" qpos="1 2 3 1 0 1 0 -.2 -8 1 1 2 3 4" qvel="1 2 3 4 5 6 7 8 9 1 2 3"'
        ' ctrl="5" mpos="3 2 1" mquat="0 1 0 1"/><key/></keyframe>',
    ],
    **{
        f"compiler {options}": [
            free('<inertial pos="0 0 1" mass=".5" fullinertia="3 4 5 .1 .2 .3"/>', BOX)
            + free('<inertial pos="0 1 0" euler="1 2 30" mass="2" diaginertia=".01 .02 .025"/>')
            + free(BOX, '<geom size=".2" group="4" pos="1 0 0"/>')
            + body(BOX),
            f"<compiler {options}/>",
        ]
        for options in (
            'inertiafromgeom="true"',
            'inertiagrouprange="0 3"',
            'settotalmass="9"',
            'boundmass="1" boundinertia=".022"',
        )
    },
    "balanceinertia": [
        free('<inertial pos="0 0 0" mass="1" diaginertia="1 2 9"/>'),
        '<compiler balanceinertia="true"/>',
    ],
    "shared and missing names": [
        body('<joint/><site name="tip" pos="1 0 0"/><site/>', BOX, body(BOX), attributes='name="tip"')
    ],
}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_read_as_mujoco_reads_it(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo logs its warnings to a file.
    path = write(tmp_path, *MODELS[name])
    with warnings.catch_warnings(action="error"):
        robot = jostle.load(path).robots[0]
    assert_same_model(robot, oracle(path))


@pytest.mark.parametrize("path", GYMNASIUM, ids=lambda path: path.stem)
def test_gymnasiums_models(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (world, robot), model = loaded(path), oracle(path)
    assert_same_model(robot, model)
    assert world.dt == model.opt.timestep and world.gravity == pytest.approx(model.opt.gravity)


@pytest.mark.parametrize("name", MENAGERIE)
def test_the_menageries_models_need_no_visual_meshes(data, name):
    robot, model = loaded(data / "mjcf" / name)[1], oracle(data / "mjcf" / name, meshes=False)
    assert_same_model(robot, model)
    assert robot.bodies[0].name == model.body(1).name
    assert robot.joints.limits == pytest.approx(model.jnt_range[-len(robot.joints) :])


@pytest.mark.parametrize("kind", ["mesh", "box", "capsule", "cylinder", "sphere"])
@pytest.mark.parametrize("method", ["legacy", "exact", "convex"])
def test_a_concave_mesh_weighs_as_in_mujoco(tmp_path, method, kind):
    (tmp_path / "parts").mkdir()
    ring = trimesh.creation.annulus(0.5, 1, 0.4, sections=7)
    ring.vertices[:, 2] *= 2 + ring.vertices[:, 0]
    ring.export(tmp_path / "parts" / "ring.stl")
    path = write(
        tmp_path,
        free(f'<geom type="{kind}" mesh="ring" pos="1 0 0" euler="10 20 30"/>')
        + free('<geom type="mesh" mesh="points" mass="2"/>'),
        '<compiler meshdir="parts"/><asset><mesh name="points" vertex="0 0 0 1 0 0 0 2 0 0 0 3"/>',
        f'<mesh file="ring.stl" inertia="{method}" scale="1 -2 .5" refpos="0 .1 0" refquat="3 1 0 0"/>',
        "</asset>",
    )
    assert_same_masses(loaded(path)[1], oracle(path))


def test_includes_are_found_from_the_model_and_from_each_other(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "arm.xml").write_text(
        '<mujoco><body><joint/><include file="geom.xml"/></body></mujoco>'
    )
    (tmp_path / "parts" / "geom.xml").write_text(f"<mujocoinclude>{BOX}</mujocoinclude>")
    (tmp_path / "light.xml").write_text('<mujoco><default><geom density="5"/></default></mujoco>')
    path = write(tmp_path, '<include file="parts/arm.xml"/>', '<include file="light.xml"/>')
    assert loaded(path)[1].bodies.mass.sum() == pytest.approx(5 * 0.048)


def test_a_model_goes_where_it_is_put_and_keeps_to_that_in_its_keyframes(tmp_path):
    path, turn = write(tmp_path, *MODELS["joints and keyframes"]), Rotation.from_rotvec((1, 2, 0.5))
    world = jostle.World()
    plain, moved = world.add_mjcf(path), world.add_mjcf(path, (5, 6, 7), turn)
    for keyframe in "k", None:
        for robot in plain, moved:
            robot.reset(keyframe)
        assert moved.bodies.position == pytest.approx(
            turn.apply(np.array(plain.bodies.position)) + np.array([5, 6, 7]), abs=1e-5
        )
        assert moved.bodies.velocity == pytest.approx(turn.apply(np.array(plain.bodies.velocity)), abs=1e-4)
        assert moved.joints.position == pytest.approx(plain.joints.position, abs=1e-5)


def touching(path):
    """For both engines, the friction of each pair of bodies that touch at the start."""
    (world, robot), model = loaded(path, dt=1e-6), oracle(path)
    mujoco.mj_forward(model, data := mujoco.MjData(model))
    theirs = {
        frozenset(model.body(model.geom_bodyid[geom]).name for geom in contact.geom): pytest.approx(
            contact.friction[0] * (contact.dim > 1), abs=1e-4
        )
        for contact in data.contact
    }
    owners = {(link.body.id, part): link.name for link in robot.links for part in link._place.parts[:9]}
    ours = {}

    @world.on("contacts")
    def note(_, rows):
        for i in np.flatnonzero(rows.depths.max(axis=1) > 0):
            ends = (rows.a[i], rows.part_a[i]), (rows.b[i], rows.part_b[i])
            ours[frozenset(owners[end] for end in ends)] = rows.friction[i]

    world.step()
    return ours, theirs


@pytest.mark.parametrize("seed", range(12))
def test_the_same_geoms_touch_as_in_mujoco(tmp_path, seed):
    """Each two bodies have two spheres that overlap, in a tree with random filters, excludes and pairs."""
    random, count = np.random.default_rng(seed), 9
    insides = [""] * (count + 1)
    for i in range(count, 0, -1):
        bits = 'contype="{}" conaffinity="{}"'.format(*random.choice([0, 1, 1, 1, 2, 3, 12, 5], 2))
        places = {j: f"{min(i, j)} {max(i, j)} {i / 100}" for j in range(1, count + 1) if j != i}
        geom = "".join(f'<geom name="g{i}{j}" size=".2" pos="{at}" {bits}/>' for j, at in places.items())
        joints = random.choice(["", "<joint/>", '<joint/><joint axis="1 0 0"/>'])
        insides[random.integers(i)] += body(joints, geom, insides[i], attributes=f'name="b{i}"')
    chosen = random.permutation(list(itertools.combinations(range(1, count + 1), 2)))
    rules = "".join(f'<exclude body1="b{a}" body2="b{b}"/>' for a, b in chosen[:5])
    rules += "".join(f'<pair geom1="g{a}{b}" geom2="g{b}{a}"/>' for a, b in chosen[4:8])
    flags = f'<option><flag filterparent="{"enable" if seed % 4 else "disable"}"/></option>'
    path = write(tmp_path, insides[0], f"<contact>{rules}</contact>", flags)
    (ours, theirs), robot = touching(path), loaded(path)[1]

    def can_push(pair):
        a, b = (robot.link(name).body for name in pair)
        return a != b and "dynamic" in (a.motion, b.motion)

    assert set(ours) == set(filter(can_push, theirs)) != set()


@pytest.mark.parametrize(
    "surfaces",
    [
        ['friction=".3"', 'friction=".7 .1"', 'friction="2"'],
        ['friction="1"', 'condim="1"', 'condim="1" friction=".5"'],
        ['friction="1"', 'condim="1" friction="2"'],
        ['friction="1"', 'priority="1" friction=".4"', 'friction=".6"'],
        ['friction="1"', 'priority="1" condim="1"'],
        ['condim="1"', 'priority="2" friction=".3"', 'condim="1"'],
    ],
)
def test_friction_combines_as_in_mujoco(tmp_path, surfaces):
    spheres = (
        free(f'<geom size="1" {surface}/>', attributes=f'name="b{i}" pos="{i / 3} {i * i / 9} 0"')
        for i, surface in enumerate(surfaces)
    )
    path = write(tmp_path, "".join(spheres))
    with warnings.catch_warnings(action="error"):
        jostle.load(path)
    ours, theirs = touching(path)
    assert ours == theirs != {}


def test_bodies_of_the_user_meet_a_model_as_default_geoms_do(tmp_path):
    filters = 'conaffinity="0"', 'contype="0"', 'contype="2" conaffinity="2"', 'contype="0" conaffinity="0"'
    spheres = (
        free(f'<geom size=".1" {bits}/>', attributes=f'pos="{i} 0 .1"') for i, bits in enumerate(filters)
    )
    world = jostle.World()
    world.add_body(jostle.Plane())
    robot = world.add_mjcf(write(tmp_path, "".join(spheres)))
    world.step(30)
    assert (robot.bodies.position[:, 2] > 0.09).tolist() == [True, True, False, False]


@pytest.mark.parametrize("source", ["text", "png", "binary"])
def test_rays_meet_terrain_and_ellipsoids_where_they_do_in_mujoco(tmp_path, source):
    grid = np.random.default_rng(0).integers(20, 200, (4, 6))
    Image.fromarray(grid.astype(np.uint8)).save(tmp_path / "a.png")
    (tmp_path / "a.bin").write_bytes(np.int32(grid.shape).tobytes() + np.float32(grid).tobytes())
    text = f'nrow="4" ncol="6" elevation="{" ".join(map(str, grid.ravel()))}"'
    given = {"text": text, "png": 'file="a.png"', "binary": 'file="a.bin"'}[source]
    path = write(
        tmp_path,
        '<geom type="hfield" hfield="a" pos=".1 0 0"/><geom type="ellipsoid" size="1 .5 .1" pos="0 0 2"/>',
        f'<asset><hfield name="a" size="2 1 .5 .1" {given}/></asset>',
    )
    world, model = loaded(path)[0], oracle(path)
    mujoco.mj_forward(model, data := mujoco.MjData(model))
    for x, y in itertools.product((-1.7, -0.4, 0.5, 1.3), (-0.8, -0.2, 0.25, 0.7)):
        expected = mujoco.mj_ray(model, data, [x, y, 3], [0, 0, -1], None, 1, -1, None)
        assert world.cast_ray((x, y, 3), (0, 0, -1)).distance == pytest.approx(expected, abs=2e-3)


def test_the_viewer_gets_the_visible_geoms_in_their_colors(tmp_path):
    trimesh.creation.box((1, 1, 1)).export(tmp_path / "cube.obj")
    path = write(
        tmp_path,
        free(
            '<geom type="mesh" mesh="cube" material="red" contype="0" conaffinity="0" pos="0 0 1"/>',
            '<geom size="9" group="3"/><geom size="9" rgba="1 1 1 0"/>',
            body('<geom type="ellipsoid" size="1 2 3" rgba="0 0 1 .5"/>', attributes='pos="1 0 0"'),
        ),
        '<asset><mesh file="cube.obj" scale="2 2 2"/><material name="red" rgba="1 0 0 1"/></asset>',
    )
    world, robot = loaded(path)
    cube, ellipsoid = MeshCache(world, 1).visuals(robot.bodies[0].id, robot.bodies[0].shape)
    assert (cube.color.tolist(), ellipsoid.color.tolist()) == ([1, 0, 0, 1], [0, 0, 1, 0.5])
    assert np.r_[cube.vertices.max(axis=0), ellipsoid.vertices.max(axis=0)] == pytest.approx(
        [1, 1, 2, 2, 2, 3]
    )
