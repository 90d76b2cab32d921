"""Files as they are saved, and as they are damaged."""

import json

import numpy as np
import pytest
from gltf_files import PHYSICS, Gltf
from hypothesis import given, settings
from hypothesis import strategies as st

from jostle import Box, FormatError
from jostle.formats.gltf import read_gltf
from jostle.shapes.surface import triangles

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def sample():
    """A file that uses most of what the reader knows."""
    file = Gltf(
        physicsMaterials=[{"dynamicFriction": 0.2, "restitution": 0.5, "frictionCombine": "average"}],
        collisionFilters=[{"collisionSystems": ["a"], "notCollideWithSystems": ["b"]}],
    )
    vertices, faces = triangles(Box(1, 2, 3))
    where = {"bufferView": file.view(np.uint8([2])), "componentType": 5121}
    values = {"bufferView": file.view(np.float32([0, 0, 0]), byteStride=12)}
    position = file.accessor(vertices)
    target = file.accessor(vertices * 0, sparse={"count": 1, "indices": where, "values": values})
    mesh = file.mesh(position, faces, [0.5], mode=4, targets=[{"POSITION": target}])
    motion = {"mass": 2, "inertiaDiagonal": [1, 2, 0], "inertiaOrientation": [0, 0.6, 0, 0.8]}
    collider = {"geometry": {"mesh": mesh, "convexHull": True}, "physicsMaterial": 0, "collisionFilter": 0}
    file.node(name="Tür", motion=motion, collider=collider, children=[1, 2], scale=[1, 1, 1])
    file.node(collider=file.shape("cylinder", height=1, radiusTop=0), translation=[0, 2, 0])
    file.node(collider=file.shape("box", size=[1, 1, 1]), rotation=[0, 0.6, 0, 0.8])
    file.node(collider={"geometry": {"node": 4}})
    file.node(mesh=mesh, matrix=np.eye(4).ravel().tolist())
    file.node(collider=file.shape("plane", sizeX=1, sizeZ=2), scale=[1, 1, 1])
    file.node(collider=file.shape("capsule", height=1, radiusTop=0.25), motion={})
    file.json |= {
        "scene": 0,
        "scenes": [{"nodes": [0, 3, 5, 6]}],
        "extensionsRequired": ["KHR_lights_punctual"],
    }
    return file


def summary(path):
    return [(body.shape._digest, repr(body.components)) for body in read_gltf(path).bodies]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("uri", [None, "my%20parts/t%C3%BCr.bin", "my parts\\tür.bin"])
def test_every_way_of_saving_gives_the_same_scene(tmp_path, encoding, uri):
    file = sample()
    (tmp_path / "my parts").mkdir()
    (tmp_path / "my parts/tür.bin").write_bytes(file.binary)
    path = tmp_path / "scene.GLTF"
    path.write_text(
        json.dumps(json.loads(file.text(uri)), indent=1, ensure_ascii=False), encoding, newline="\r\n"
    )
    assert summary(path) == summary(file.save(tmp_path))


def edited(folder, *edits):
    """The sample with values replaced, each edit being (keys, value)."""
    root = json.loads(sample().text())
    for keys, value in edits:
        owner = root
        for key in keys[:-1]:
            owner = owner[key]
        owner[keys[-1]] = value
    path = folder / "edited.gltf"
    path.write_text(json.dumps(root))
    return path


@pytest.mark.parametrize(
    ("keys", "value", "message"),
    [
        (("asset", "version"), "1.0", r"asset\.version must be 2\.0"),
        (("nodes", 1, "children"), [0], r"nodes\[0\] is in, or below, a cycle"),
        (("nodes", 1, "children"), [2], r"nodes\[2\] is a child of nodes\[0\] and of nodes\[1\]"),
        (("nodes", 1, "children"), [-1], r"nodes\[1\]\.children\[0\] must be a whole number"),
        (("nodes", 1, "translation", 1), float("nan"), r"nodes\[1\]\.translation\[1\] must be a number"),
        (("nodes", 2, "rotation"), [0, 0, 0, 0], r"nodes\[2\]\.rotation .* other than zero"),
        (("nodes", 0, "extensions", PHYSICS, "motion", "mass"), -1, r"motion\.mass must be a number"),
        (("nodes", 0, "extensions", PHYSICS, "collider", "physicsMaterial"), 3, "physicsMaterials has 1"),
        (("extensions", "KHR_implicit_shapes", "shapes", 0, "type"), "torus", r"shapes\[0\]\.type .*torus"),
        (
            ("extensions", "KHR_implicit_shapes", "shapes", 0, "cylinder", "height"),
            1e9,
            r"shapes\[0\] .*length",
        ),
        (("accessors", 0, "count"), 10**12, r"accessors\[0\] ends at byte"),
        (
            ("accessors", 0),
            {"count": 10**12, "type": "VEC3", "componentType": 5126},
            r"accessors\[0\] .*limit",
        ),
        (("accessors", 2, "count"), 35, "not a whole number of triangles"),
        (("bufferViews", 2, "byteLength"), 10**6, r"bufferViews\[2\] ends at byte"),
        (("buffers", 0, "byteLength"), 10**12, r"buffers\[0\] is cut off"),
        (("buffers", 0, "uri"), "gone.bin", r"buffers\[0\]\.uri names 'gone\.bin'"),
        (("buffers", 0, "uri"), "nowhere://host.invalid/a.bin", "nothing is downloaded"),
        (("buffers", 0), {"byteLength": 9, "extensions": {"EXT_meshopt_compression": {}}}, "EXT_meshopt"),
        (("extensionsUsed",), ["KHR_collision_shapes"], "uses KHR_collision_shapes"),
    ],
)
def test_an_inconsistent_file_is_named_with_the_place(tmp_path, keys, value, message):
    with pytest.raises(FormatError, match=r"edited\.gltf: .*" + message):
        read_gltf(edited(tmp_path, (keys, value)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is not glTF"),
        ("[" * 100_000, "is not glTF"),
        ("[]", "must be an object"),
        ('{"asset": {"version": "2.0"}}', "has no physics"),
    ],
    ids=["empty", "deep", "list", "plain"],
)
def test_other_files_are_refused(tmp_path, text, message):
    (tmp_path / "other.gltf").write_text(text)
    with pytest.raises(FormatError, match=message):
        read_gltf(tmp_path / "other.gltf")


@pytest.mark.parametrize(
    ("name", "extension"),
    [
        ("ShapeTypes-2023-07.glb", "MSFT_rigid_bodies"),
        ("ShapeTypes-2024-07.glb", "KHR_collision_shapes"),
        ("omi-box.gltf", "OMI_physics_body"),
    ],
)
def test_other_dialects_are_named(data, name, extension):
    with pytest.raises(FormatError, match=extension):
        read_gltf(data / "gltf/other-layouts" / name)


def test_a_cut_off_file_is_refused(tmp_path):
    path = tmp_path / "cut"
    for content in (sample().glb(), sample().text().encode()):
        for length in [*range(24), *range(24, len(content), 53), len(content) - 1]:
            path.write_bytes(content[:length])
            with pytest.raises(FormatError, match="cut off"):
                read_gltf(path)


def test_a_deep_hierarchy_needs_no_recursion(tmp_path):
    file = Gltf()
    for level in range(2000):
        file.node(translation=[1, 0, 0], children=[level + 1])
    file.node(collider=file.shape("box"))
    assert read_gltf(file.save(tmp_path)).bodies[0].components["position"][0] == 2000


def places(value, keys=()):
    members = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, member in members:
        yield (*keys, key)
        yield from places(member, (*keys, key))


PLACES = list(places(json.loads(sample().text())))
JUNK = st.one_of(
    st.integers(-1, 8),
    st.floats(),
    st.sampled_from(
        [None, True, "", "\0", "x" * 300, "data:,é", [], {}, [0], [[]], [0, 0, 0], 10**400, 1e-200, 1e14]
    ),
)


def assert_read_or_refused(path):
    try:
        bodies = read_gltf(path).bodies
    except FormatError as error:
        assert str(error).startswith(str(path))
    else:
        for body in bodies:
            assert np.isfinite(body.components["position"]).all()
            assert np.linalg.norm(body.components["rotation"]) == pytest.approx(1)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.dictionaries(st.sampled_from(PLACES), JUNK, min_size=1, max_size=2))
def test_junk_values_raise_nothing_but_format_errors(tmp_path_factory, edits):
    deepest_first = sorted(edits.items(), key=lambda edit: -len(edit[0]))
    assert_read_or_refused(edited(tmp_path_factory.getbasetemp(), *deepest_first))


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.dictionaries(st.integers(-330, 30), st.integers(0, 255), min_size=1, max_size=4))
def test_junk_in_headers_and_buffers_raises_nothing_but_format_errors(tmp_path_factory, edits):
    content = bytearray(sample().glb())
    for offset, byte in edits.items():
        content[offset] = byte
    path = tmp_path_factory.getbasetemp() / "junk.glb"
    path.write_bytes(content)
    assert_read_or_refused(path)


def test_only_a_known_min_version_is_read(tmp_path):
    assert summary(edited(tmp_path, (["asset"], {"version": "2.1", "minVersion": "2.0"})))
    with pytest.raises(FormatError, match=r"asset\.minVersion must be 2\.0.*'2\.1'"):
        read_gltf(edited(tmp_path, (["asset"], {"version": "2.1", "minVersion": "2.1"})))
