"""What a well-formed file turns into."""

import itertools

import numpy as np
import pytest
from gltf_files import Gltf
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from jostle import Box, Capsule, Cone, Cylinder, FormatError, Hull, Mesh, Plane, Sphere
from jostle.constants import COMBINE_MODES
from jostle.formats.gltf import read_gltf
from jostle.shapes.mass import body_masses
from jostle.shapes.surface import triangles

CUBE = triangles(Box(1, 1, 1))
SQUARE = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]]
QUARTER_Y = Rotation.from_euler("y", 90, degrees=True).as_quat().tolist()


@pytest.fixture
def read(tmp_path):
    return lambda file: read_gltf(file.save(tmp_path)).bodies


def world_triangles(body):
    vertices, faces = triangles(body.shape, detail=5)
    turn = Rotation.from_quat(body.components["rotation"])
    return (turn.apply(vertices * body.components.get("scale", 1)) + body.components["position"])[faces]


def leaf(shape):
    return shape.parts[0].shape if hasattr(shape, "parts") else shape


@pytest.mark.parametrize(
    ("kind", "sizes", "scale", "expected", "high", "center_y"),
    [
        ("sphere", {}, (2, -2, 2), Sphere, (1, 1, 1), 0),
        ("sphere", {"radius": 1}, (1, 2, 3), Hull, (1, 2, 3), 0),
        ("box", {"size": [2, 4, 6]}, (-1, 2, 3), Box, (1, 4, 9), 0),
        ("box", {}, (2, 0, 2), Hull, (1, 0.001, 1), 0),
        ("capsule", {}, (2, 2, 2), Capsule, (0.5, 1, 0.5), 0),
        ("capsule", {}, (1, 2, 1), Hull, (0.25, 1, 0.25), 0),
        ("capsule", {"radiusTop": 2}, (1, 1, 1), Sphere, (2, 2.25, 2), 0.25),
        ("capsule", {"radiusTop": 0, "height": 2}, (1, 1, 1), Hull, (0.25, 1, 0.25), -0.617),
        ("cylinder", {}, (4, 8, 4), Cylinder, (1, 2, 1), 0),
        ("cylinder", {}, (4, 8, 2), Hull, (1, 2, 0.5), 0),
        ("cylinder", {"radiusTop": 0}, (4, 8, 4), Cone, (1, 2, 1), -1),
        ("cylinder", {"radiusBottom": 0}, (4, 8, 4), Cone, (1, 2, 1), 1),
        ("cylinder", {"radiusTop": 1, "radiusBottom": 2, "height": 2}, (1, 1, 1), Hull, (2, 1, 2), -3 / 14),
        ("plane", {"sizeX": 2, "sizeZ": 6}, (2, 1, 1), Mesh, (2, 0, 3), 0),
        ("plane", {"doubleSided": True}, (2, 2, 2), Mesh, (5000, 0, 5000), 0),
        ("plane", {}, (1, 1, 1), Plane, (50, 0, 50), 0),
    ],
)
def test_implicit_shapes_lie_along_y_and_take_their_scale(read, kind, sizes, scale, expected, high, center_y):
    file = Gltf()
    file.node(collider=file.shape(kind, **sizes), scale=scale)
    (body,) = read(file)
    assert type(leaf(body.shape)) is expected and body.components["motion"] == "static"
    corners = world_triangles(body)
    assert_allclose(corners.max(axis=(0, 1)), high, rtol=0.005, atol=1e-9)
    assert body_masses([body.shape], 1).center_of_mass[0, 1] == pytest.approx(center_y, abs=0.005)
    if kind == "plane":
        assert (np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, 1] > 0).all()


@pytest.mark.parametrize("seed", range(30))
def test_any_chain_of_transforms_agrees_with_plain_matrices(read, seed):
    random = np.random.default_rng(seed)
    file = Gltf()
    geometry = [{"mesh": file.mesh(*CUBE)}, file.shape("box")["geometry"]][seed % 2]
    whole = np.eye(4)
    for level in range(4):
        turn = Rotation.random(None, random) if seed % 3 else Rotation.create_group("O")[random.integers(24)]
        scale = random.uniform(0.5, 2, 3 if random.random() < 0.5 else 1) * random.choice([-1, 1, 1], 3)
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = turn.as_matrix() * scale, random.normal(size=3)
        whole = whole @ matrix
        fields = {"translation": matrix[:3, 3], "rotation": turn.as_quat(), "scale": scale}
        fields = {"matrix": matrix.T.ravel()} if random.random() < 0.3 else fields
        fields = {key: value.tolist() for key, value in fields.items()}
        fields |= {"children": [level + 1]} if level < 3 else {"collider": {"geometry": geometry}}
        file.node(**fields, **({"motion": {}} if level == seed % 5 else {}))
    (body,) = read(file)
    corners = world_triangles(body)
    expected = CUBE.vertices @ whole[:3, :3].T + whole[:3, 3]
    assert np.linalg.norm(corners.reshape(-1, 1, 3) - expected, axis=2).min(axis=0).max() < 1e-9
    assert np.linalg.det(corners).sum() / 6 == pytest.approx(abs(np.linalg.det(whole)))  # it faces outward


def test_colliders_belong_to_the_nearest_motion(read):
    file = Gltf(physicsMaterials=[{"restitution": 0.5}])
    box = file.shape("box")
    file.node(name="cart", motion={}, collider=box, translation=[1, 0, 0], children=[1, 2, 3])
    file.node(collider=box | {"physicsMaterial": 0}, translation=[0, 2, 0])
    file.node(name="rider", motion={"isKinematic": True}, collider=box, translation=[0, 0, 3])
    file.node(collider=box, scale=[0, 0, 0])
    file.node(name="ghost", motion={})
    file.node(name="in another scene", collider=box)
    file.json |= {"scenes": [{"nodes": [5]}, {"nodes": [4, 0]}], "scene": 1}
    cart, rider, ghost = read(file)
    assert [(part.position[1], part.restitution) for part in cart.shape.parts] == [(0, 0), (2, 0.5)]
    assert cart.components["friction"] == 0.6 and cart.shape.parts[0].friction is None
    assert rider.components["motion"] == "kinematic" and rider.components["position"].tolist() == [1, 0, 3]
    assert rider.shape is cart.shape.parts[0].shape
    assert (ghost.shape, ghost.components["name"], ghost.components["mass"]) == (None, "ghost", 1)


def test_instances_share_their_shape(read):
    file = Gltf()
    capsule, rock = file.shape("capsule"), {"geometry": {"mesh": file.mesh(*CUBE)}}
    for size in (2, 3):
        file.node(collider=capsule, motion={}, translation=[size, 0, 0])
        file.node(collider=rock, scale=[size] * 3)
    a, small, b, large = read(file)
    assert a.shape is b.shape and small.shape is large.shape
    assert world_triangles(large).max() == 1.5


def test_motion_is_given_in_the_nodes_axes(read):
    file = Gltf()
    motion = {"linearVelocity": [0, 0, 1], "angularVelocity": [0, 0, 2], "centerOfMass": [1, 1, 1]}
    motion |= {"mass": 5, "gravityFactor": -1}
    file.node(motion=motion, collider=file.shape("box"), rotation=QUARTER_Y, scale=[2, 2, 2])
    file.node(motion=motion, collider=file.shape("box"), scale=[1, 1, -1])
    turned, mirrored = (body.components for body in read(file))
    keys = ("velocity", "angular_velocity", "center_of_mass")
    assert_allclose([turned[key] for key in keys], [(1, 0, 0), (2, 0, 0), (2, 2, 2)], atol=1e-15)
    assert_allclose([mirrored[key] for key in keys], [(0, 0, -1), (0, 0, 2), (1, 1, -1)])
    assert (turned["mass"], turned["gravity_scale"]) == (5, -1) and "inertia" not in turned


def test_zero_mass_and_inertia_are_infinite(read):
    file = Gltf()
    file.node(motion={"mass": 0, "inertiaDiagonal": [0, 1, 0]})
    file.node(motion={"inertiaDiagonal": [0, 2, 3], "inertiaOrientation": QUARTER_Y})
    wheel, turned = (body.components for body in read(file))
    assert wheel["mass"] == np.inf and wheel["inertia"].tolist() == [np.inf, 1, np.inf]
    assert_allclose(turned["inertia"], np.diag([3, 2, 3e9]), atol=1e-5)


def test_combine_modes_keep_their_precedence_and_an_absent_one_yields(read):
    modes = [None, "multiply", "maximum", "minimum", "average"]
    file = Gltf(physicsMaterials=[{"frictionCombine": mode, "staticFriction": 2} for mode in modes])
    for index in range(len(modes)):
        file.node(collider=file.shape("box") | {"physicsMaterial": index})
    bodies = read(file)
    assert tuple(body.components["friction_combine"] for body in bodies) == COMBINE_MODES
    assert bodies[0].components["friction"] == 2


@pytest.mark.parametrize("seed", range(10))
def test_layers_and_masks_say_what_the_lists_do(read, seed):
    random = np.random.default_rng(seed)

    def some(names):
        return [name for name in names if random.random() < 0.35]

    def passes(a, b):
        systems = set(a.get("collisionSystems", []))
        is_allowed = not systems or systems & set(b.get("collideWithSystems", systems))
        return is_allowed and not systems & set(b.get("notCollideWithSystems", []))

    keys = random.choice(["collideWithSystems", "notCollideWithSystems", "extras"], 8).tolist()
    filters = [{"collisionSystems": some("abcde"), key: some("abcd")} for key in keys]
    file = Gltf(collisionFilters=filters)
    for index in range(len(filters)):
        file.node(collider=file.shape("box") | {"collisionFilter": index})
    file.node(collider=file.shape("box"))
    for (a, one), (b, other) in itertools.product(zip([*filters, {}], read(file), strict=True), repeat=2):
        assert bool(one.components["layer"] & other.components["mask"]) == bool(passes(a, b))


def test_too_many_systems_are_refused(read):
    file = Gltf(
        collisionFilters=[{"collisionSystems": [f"{i}"], "collideWithSystems": [f"{i}"]} for i in range(32)]
    )
    with pytest.raises(FormatError, match=r"collisionFilters .* 32 bits"):
        read(file)


def only_shape(read, file, **geometry):
    file.node(collider={"geometry": geometry})
    return read(file)[-1].shape


@pytest.mark.parametrize(("mode", "indices"), [(4, [0, 1, 2, 1, 3, 2]), (5, None), (6, [0, 1, 3, 2])])
def test_lists_strips_and_fans_face_the_same_way(read, mode, indices):
    file = Gltf()
    mesh = only_shape(read, file, mesh=file.mesh(SQUARE, indices, mode=mode))
    a, b, c = mesh.vertices[mesh.faces.T]
    assert np.cross(b - a, c - a).tolist() == [[0, 0, 1]] * 2


def test_points_count_only_for_a_hull(read):
    file = Gltf()
    mesh = file.mesh(CUBE.vertices, mode=0)
    assert only_shape(read, file, mesh=mesh, convexHull=True).volume == pytest.approx(1)
    with pytest.raises(FormatError, match=r"geometry\.mesh has no triangles"):
        only_shape(read, file, mesh=mesh)


def test_strided_normalized_sparse_and_morphed_positions(read):
    file = Gltf()
    rows = np.array([[9, -32768, 0, 0], [9, 32767, 0, 0], [9, 0, 32767, 0]], "i2")
    common = {"count": 3, "type": "VEC3"}
    stored = {"bufferView": file.view(rows, byteStride=8), "byteOffset": 2, "normalized": True}
    position = file.add("accessors", common | stored | {"componentType": 5122})
    where = {"bufferView": file.view(np.uint8([2])), "componentType": 5121}
    sparse = {"count": 1, "indices": where, "values": {"bufferView": file.view(np.float32([0, 0, 8]))}}
    target = file.add("accessors", common | {"componentType": 5126, "sparse": sparse})
    mesh = file.mesh(position, weights=[0.5], targets=[{"POSITION": target}])
    assert only_shape(read, file, mesh=mesh).vertices.tolist() == [[-1, 0, 0], [1, 0, 0], [0, 1, 4]]
    assert only_shape(read, file, node=file.node(mesh=mesh, weights=[0.25])).vertices[2, 2] == 2


def test_geometry_node_takes_its_own_transform_and_children_but_not_its_parents(read):
    file = Gltf()
    mesh = file.mesh(*CUBE)
    file.node(translation=[100, 0, 0], children=[1])
    file.node(mesh=mesh, translation=[0, 1, 0], children=[2])
    file.node(mesh=mesh, translation=[0, 0, 5])
    file.node(mesh=mesh, translation=[7, 0, 0], collider={"geometry": {"node": 3}})
    assert only_shape(read, file, node=1).vertices.max(axis=0).tolist() == [0.5, 1.5, 5.5]
    assert world_triangles(read(file)[0]).max() == 7.5


def test_triggers_stand_alone_in_groups_and_on_bodies(read):
    file = Gltf()
    file.node(name="lone", trigger=file.shape("box"))
    members = [file.node(trigger=file.shape("box"), translation=[x, 0, 0]) for x in (-2, 2)]
    file.node(name="group", trigger={"nodes": members}, children=members, translation=[0, 5, 0])
    beam = file.node(trigger=file.shape("box"), translation=[3, 0, 0])
    file.node(name="car", motion={}, collider=file.shape("box"), children=[beam])
    file.node(name="ghost", motion={}, trigger=file.shape("box"))
    lone, group, car, ghost = bodies = read(file)
    assert [body.components["name"] for body in bodies] == ["lone", "group", "car", "ghost"]
    assert [body.components.get("trigger") for body in bodies] == [True, True, None, True]
    assert lone.components["motion"] == group.components["motion"] == "static"
    assert_allclose(world_triangles(group).max(axis=(0, 1)), (2.5, 5.5, 0.5))
    assert [part.trigger for part in car.shape.parts] == [True, None]
    assert car.components["friction"] == 0.6
    assert body_masses([car.shape], 1000).mass == pytest.approx(1000)
    assert ghost.components["mass"] == 1


@pytest.mark.parametrize("trigger", [{"collisionFilter": 0}, {"nodes": [0]}, {"nodes": [7]}, {"nodes": 3}])
def test_a_bad_trigger_is_refused(read, trigger):
    file = Gltf()
    file.node(trigger=trigger)
    with pytest.raises(FormatError, match="trigger"):
        read(file)


def test_every_real_scene_reads(data):
    paths = [path for folder in ("tests", "samples") for path in (data / "gltf" / folder).rglob("*.gl*")]
    assert len(paths) == 69
    for path in paths:
        scene = read_gltf(path)
        assert scene.gravity == (0, -9.81, 0)
        assert any(body.components["motion"] != "static" for body in scene.bodies), path


def test_the_node_layout_gives_the_same_scene_as_the_mesh_layout(data):
    old = read_gltf(data / "gltf/other-layouts/ShapeTypes-2025-10/ShapeTypes.gltf").bodies
    new = read_gltf(data / "gltf/samples/ShapeTypes.glb").bodies
    assert len(new) == 10
    for a, b in zip(old, new, strict=True):
        assert_allclose(world_triangles(a), world_triangles(b), atol=1e-6)


def test_static_friction_is_kept_where_it_differs(read):
    both = {"staticFriction": 0.9, "dynamicFriction": 0.2}
    file = Gltf(physicsMaterials=[both, {"staticFriction": 0.9}, {"dynamicFriction": 0.2}])
    for index in range(3):
        file.node(collider=file.shape("box") | {"physicsMaterial": index})
    found = [(body.components["friction"], body.components["static_friction"]) for body in read(file)]
    assert found == [(0.2, 0.9), (0.9, None), (0.2, None)]


def test_a_compound_triggers_filter_is_that_of_its_members_without_one(read):
    file = Gltf(collisionFilters=[{"collideWithSystems": ["cars"]}, {"collideWithSystems": ["boats"]}])
    members = [file.node(trigger=file.shape("box") | own) for own in ({}, {"collisionFilter": 1})]
    file.node(trigger={"nodes": members, "collisionFilter": 0}, children=members)
    for index in range(2):
        file.node(trigger=file.shape("box") | {"collisionFilter": index})
    file.json["extensions"]["KHR_physics_rigid_bodies"]["collisionFilters"].append(
        {"collisionSystems": ["cars"]}
    )
    group, *lone = read(file)
    masks = [body.components["mask"] for body in lone]
    assert [part.mask for part in group.shape.parts] == masks and masks[0] != masks[1]
