"""Mesh files as programs write them, and as they go wrong."""

import json
import struct

import numpy as np
import pytest
import trimesh

from jostle import FormatError, Mesh

# A prism of height 1 on an L of area 3. A fan around the first corner of the L would cover its notch.
OUTLINE = [(2, 0), (2, 1), (1, 1), (1, 2), (0, 2), (0, 0)]
VERTICES = [(x, y, z) for z in (0, 1) for x, y in OUTLINE]
POLYGONS = [
    [0, 5, 4, 3, 2, 1],
    [6, 7, 8, 9, 10, 11],
    *([i, (i + 1) % 6, (i + 1) % 6 + 6, i + 6] for i in range(6)),
]
TRIANGLES = [
    [p[0], p[i], p[i + 1]]
    for p in ([5, 4, 3, 2, 1, 0], [11, 6, 7, 8, 9, 10], *POLYGONS[2:])
    for i in range(1, len(p) - 1)
]


def rows(table, start=""):
    return "".join(f"{start}{' '.join(map(str, row))}\n" for row in table)


def counted(polygons):
    return [[len(polygon), *polygon] for polygon in polygons]


def ply_header(form, polygons):
    vertex = "element vertex 12\n" + rows("xyz", "property float ") + "property uchar scan angle\n"
    face = f"element face {len(polygons)}\nproperty list uint8 int vertex_indices\nproperty short flags\n"
    return f"ply\nformat {form} 1.0\ncomment from C:\\\n{vertex}{face}end_header\n"


def binary_ply(order, polygons):
    header = ply_header(f"binary_{'little' if order == '<' else 'big'}_endian", polygons).encode()
    vertices = b"".join(struct.pack(f"{order}3fB", *vertex, 10) for vertex in VERTICES)
    return header + vertices + b"".join(struct.pack(f"{order}B{len(p)}ih", len(p), *p, 7) for p in polygons)


def collada(node='<node><instance_geometry url="#g"/></node>', library=""):
    return f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
    <library_geometries><geometry id="g"><mesh>
      <source id="s"><float_array id="a" count="36">{rows(VERTICES)}</float_array>
        <technique_common><accessor source="#a" count="12" stride="3">
          <param name="X" type="float"/><param name="Y" type="float"/><param name="Z" type="float"/>
        </accessor></technique_common></source>
      <vertices id="v"><input semantic="POSITION" source="#s"/></vertices>
      <polylist count="8"><input semantic="VERTEX" source="#v" offset="0"/>
        <vcount>{rows([map(len, POLYGONS)])}</vcount><p>{rows(POLYGONS)}</p></polylist>
    </mesh></geometry></library_geometries><library_nodes>{library}</library_nodes>
    <library_visual_scenes><visual_scene id="all">{node}</visual_scene></library_visual_scenes>
    <scene><instance_visual_scene url="#all"/></scene></COLLADA>"""


OBJ = rows(VERTICES, "v ") + rows([[i + 1 for i in polygon] for polygon in POLYGONS], "f ")
OFF = "OFF\n12 8 0\n" + rows(VERTICES) + rows(counted(POLYGONS))
PLY = (
    ply_header("ascii", POLYGONS)
    + rows([*v, 10] for v in VERTICES)
    + rows([*p, 7] for p in counted(POLYGONS))
)
FACETS = (
    f"facet normal 0 0 0\nouter loop\n{rows([VERTICES[i] for i in t], 'vertex ')}endloop\nendfacet\n"
    for t in TRIANGLES
)
STL = f"solid vertex\n{''.join(FACETS)}endsolid vertex\n"
FACET_BYTES = b"".join(bytes(12) + np.float32(VERTICES)[t].tobytes() + bytes(2) for t in TRIANGLES)
BINARY_STL = b"solid, but binary".ljust(80) + struct.pack("<I", 20) + FACET_BYTES
GLB = trimesh.Trimesh(VERTICES, TRIANGLES).export(file_type="glb")


@pytest.fixture
def load(tmp_path):
    def load(kind, content):
        (path := tmp_path / f"part.{kind}").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return Mesh.load(path)

    return load


def assert_is_the_prism(mesh):
    same = trimesh.Trimesh(mesh.vertices, mesh.faces)
    assert (len(mesh.faces), same.area, same.volume) == pytest.approx((20, 14, 3))


SPELLINGS = {
    "plain": lambda text: text,
    "tabs": lambda text: text.replace(" ", "\t"),
    "indents": lambda text: "  " + text.replace("\n", " \n  "),
    "comments": lambda text: text.replace("0\n", "0 # C:\\\n"),
    "blank lines": lambda text: text.replace("\n", "\n\n"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last newline": lambda text: text.rstrip(),
    "nul": lambda text: text + "\0",
    "utf-8 mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("kind", ["obj", "off", "ply", "stl"])
def test_text_files(load, kind, spelling):
    assert_is_the_prism(
        load(kind, SPELLINGS[spelling]({"obj": OBJ, "off": OFF, "ply": PLY, "stl": STL}[kind]))
    )


BROKEN_MATERIAL = """<bind_material><technique_common>
    <instance_material symbol="m" target="#gone"/></technique_common></bind_material>"""
GOOD = {
    "obj with textures": rows(VERTICES, "v ") + rows([[f"{i + 1}/9/9" for i in p] for p in POLYGONS], "f "),
    "obj with relative indices": "".join(
        rows([VERTICES[i] for i in p], "v ") + rows([range(-len(p), 0)], "f ") for p in POLYGONS
    ),
    "obj with colors and edges": rows([[*v, 1, 1, 1] for v in VERTICES], "v ") + OBJ + "l 1 2\nf 1 2\n",
    "obj with continued lines": OBJ.replace(" 3 ", " 3 \\\n"),
    "off of ModelNet": OFF.replace("OFF\n", "OFF"),
    "off with colors": "COFF\n12 8\n" + rows([*row, 9, 9, 9] for row in [*VERTICES, *counted(POLYGONS)]),
    "ply of triangles": binary_ply("<", TRIANGLES),
    "ply of polygons": binary_ply("<", POLYGONS[::-1]) + b"\n",
    "ply in big-endian order": binary_ply(">", POLYGONS),
    "stl in capitals": STL.upper(),
    "stl of two solids": STL.replace("endfacet\n", "endfacet\nendsolid\nsolid\n", 1),
    "stl with a newline": BINARY_STL + b"\r\n",
    "stl with padding": BINARY_STL + bytes(512),
    "stl without a count": bytes(84) + FACET_BYTES,
    "dae of polygons": collada(),
    "dae with a mirror": collada('<node><scale>-1 1 1</scale><instance_geometry url="#g"/></node>'),
    "dae with a lost material": collada(
        f'<node><instance_geometry url="#g">{BROKEN_MATERIAL}</instance_geometry></node>'
    ),
    "glb of triangles": GLB,
}


@pytest.mark.parametrize("name", GOOD)
def test_dialects(load, name):
    assert_is_the_prism(load(name[:3], GOOD[name]))


def test_collada_nodes_nest_and_repeat(load):
    library = '<node id="n"><translate>1 0 0</translate><instance_geometry url="#g"/></node>'
    turned = '<node><translate>0 0 5</translate><rotate>0 0 1 90</rotate><instance_node url="#n"/></node>'
    vertices = load("dae", collada(f'<node><instance_node url="#n"/></node>{turned}', library)).vertices
    x, y, z = np.transpose(VERTICES)
    assert np.allclose(vertices.T, np.hstack([[x + 1, y, z], [-y, x + 1, z + 5]]), atol=1e-6)


SWELLING = "".join(
    f'<node id="n{i}">' + f'<instance_node url="#n{i + 1}"/>' * 9 + "</node>" for i in range(30)
)
BAD = [
    ("obj", "", "it is empty"),
    ("obj", rows(VERTICES, "v "), "12 vertices but no faces"),
    ("obj", OBJ.replace("v 2 1 0", "v 2,5 1 0"), "line 2 must have three numbers, written like 0.25"),
    ("obj", OBJ.replace("v 2 1 0", "v 2 1 1.#QNAN"), "line 2 must have three numbers"),
    ("obj", OBJ + "f 0 1 2\n", "line 21 names a vertex that is not among the file's 12"),
    ("obj", OBJ + "f 1 2 13\n", "line 21 names a vertex"),
    ("obj", OBJ + "f 1 2", "cut off in line 21"),
    ("obj", OBJ + "surf 0 1 0 1 1 2 3 4\n", "free-form"),
    ("off", OFF[: OFF.rindex("4 5")], "cut off: it holds 7 of 8 faces"),
    ("off", OFF + "3 0 1 2\n", "counts 8 faces, but more follow"),
    ("ply", PLY[:-12], "cut off or damaged in face 8 of 8"),
    ("ply", binary_ply("<", TRIANGLES)[:-15], "cut off or damaged in face 20 of 20"),
    ("ply", PLY.replace("vertex 12", f"vertex {10**20}"), "cut off"),
    ("ply", PLY.replace("face 8", "face 7"), "more than its header declares"),
    ("ply", PLY.replace("6 0 5", "6 12 5"), "face 1 has the index 12, but there are 12 vertices"),
    ("stl", BINARY_STL[:-1], "cut off.*19 of 20"),
    ("stl", BINARY_STL + FACET_BYTES, "counts 20 triangles, but it has the bytes of 40"),
    ("stl", STL[: STL.rindex("facet normal")], "cut off"),
    ("stl", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ("stl", "\n<!DOCTYPE html>", "web page"),
    ("dae", collada()[:-9], "cut off"),
    ("dae", collada('<node><instance_geometry url="#gone"/></node>'), "#gone"),
    ("dae", collada('<node><instance_node url="#n0"/></node>', SWELLING + '<node id="n30"/>'), "as one mesh"),
    ("glb", GLB[:-9], "cut off"),
    ("gltf", json.dumps({"extensionsRequired": ["KHR_draco_mesh_compression"]}), "uses compression"),
    ("gltf", json.dumps({"meshes": [{"primitives": [{"attributes": {}, "mode": 6}]}]}), "triangle fans"),
    ("fbx", "Kaydara", "must end in .obj"),
]


@pytest.mark.parametrize(("kind", "content", "cause"), BAD, ids=[f"{kind} {cause}" for kind, _, cause in BAD])
def test_faults_are_named(load, kind, content, cause):
    with pytest.raises(FormatError, match=f"part.{kind}: .*{cause}"):
        load(kind, content)


@pytest.mark.parametrize(
    "name",
    ["obj with textures", "off with colors", "ply of polygons", "ply of triangles", "stl with a newline"],
)
def test_damage_gives_a_mesh_or_a_format_error(load, name):
    content, random = GOOD[name], np.random.default_rng(0)
    refused = 0
    for _ in range(100):
        damaged = bytearray(content.encode() if isinstance(content, str) else content)
        for place in random.integers(len(damaged), size=3):
            damaged[place] = random.choice(list(b"\0\xff\n -.9e"))
        try:
            assert np.isfinite(load(name[:3], bytes(damaged)).vertices).all()
        except FormatError:
            refused += 1
    assert refused
