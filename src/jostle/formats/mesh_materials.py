"""Reads the colors and textures of a mesh file, to draw a robot with."""

import io
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import numpy as np

from jostle.checks import Floats
from jostle.formats.scene import RenderMesh, Texture
from jostle.shapes.files import collada
from jostle.shapes.triangles import Surface, joined, welded

_WHITE = np.ones(4)
_UNPAINTED = 0.75, 0.75, 0.75, 1.0  # the gray of a surface whose texture is lost
_Image = tuple[bytes, str]  # its content and its media type


class _Diffuse(NamedTuple):
    """An image, or else a color. A material may have neither."""

    color: tuple[float, ...] | None = None
    image: _Image | None = None


def painted_meshes(path: Path) -> list[RenderMesh] | None:
    """Return a mesh in meters for each material of a sound file, or None if its format has no materials."""
    reader = {".dae": _collada_meshes, ".obj": _scene_meshes, ".glb": _scene_meshes, ".gltf": _scene_meshes}
    try:
        return list(reader[path.suffix.lower()](path)) if path.suffix.lower() in reader else None
    except Exception as error:  # pycollada and trimesh raise whatever bad input runs into.
        warnings.warn(f"{path} is drawn without its materials: {error}", stacklevel=1)
        return None


def _collada_meshes(path: Path) -> Iterator[RenderMesh]:
    """Group the primitives of a COLLADA file by their materials."""
    root = collada.parse_collada(path.read_bytes())
    unit, load = collada.unit_of(root), cache(partial(_image_beside, path))
    named = {element.get("id"): element for element in root.iter() if element.get("id")}
    materials = {
        f"#{material.get('id')}": _collada_material(material, named, load)
        for material in root.iterfind("{*}library_materials/{*}material")
    }
    groups: dict[_Diffuse, list[tuple[Surface, Floats]]] = {}
    with collada.as_value_errors():
        for node, geometry, matrix in collada.placed_geometries(root):
            bindings = node.xmlnode.iterfind(f"{{*}}{collada.BINDINGS}//{{*}}instance_material")
            targets = {binding.get("symbol"): binding.get("target") for binding in bindings}
            for part in filter(len, geometry.primitives):
                material = materials.get(targets.get(part.material, f"#{part.material}"), _Diffuse())
                # Each corner is a vertex of its own, since it has its own place in the image.
                corners = part.vertex[part.vertex_index.ravel()]
                surface = collada.triangulated(part, corners, np.arange(len(corners)))
                if part.texcoordset:
                    places = part.texcoordset[0][part.texcoord_indexset[0].ravel(), :2]
                else:
                    places, material = np.zeros((len(corners), 2)), material._replace(image=None)
                groups.setdefault(material, []).append((collada.placed(surface, matrix), places))
    for material, pieces in groups.items():
        vertices, faces = joined([surface for surface, _ in pieces])
        if len(faces):
            color = None if material.color is None else np.array(material.color)
            places = np.vstack([places for _, places in pieces])
            yield _render_mesh(Surface(vertices * unit, faces), color, material.image, places)


def _collada_material(
    material: Element, named: dict[str | None, Element], load: Callable[[str], _Image | None]
) -> _Diffuse:
    """Read the diffuse term of a material. Exporters disagree on transparency, so that is ignored."""
    instance = material.find("{*}instance_effect")
    effect = None if instance is None else named.get(instance.get("url", "").removeprefix("#"))
    if effect is None:
        return _Diffuse()
    if text := effect.findtext(".//{*}diffuse/{*}color") or effect.findtext(".//{*}constant//{*}color"):
        rgb = np.nan_to_num(np.array(text.replace(",", ".").split(), float)[[0, 1, 2]]).clip(0, 1)
        return _Diffuse((*rgb.tolist(), 1.0))
    if (texture := effect.find(".//{*}diffuse/{*}texture")) is None:
        return _Diffuse()
    # A texture names a sampler, which names a surface, which names an image. Exporters skip any of these.
    name = texture.get("texture", "")
    parameters = {parameter.get("sid"): parameter for parameter in effect.iterfind(".//{*}newparam")}
    for link in "{*}sampler2D/{*}source", "{*}surface/{*}init_from":
        if name in parameters:
            name = parameters[name].findtext(link, name).strip()
    source = named[name].find("{*}init_from") if name in named else None
    return _Diffuse(_UNPAINTED, None if source is None else load("".join(source.itertext()).strip()))


def _image_beside(mesh: Path, address: str) -> _Image | None:
    """Read an image that a mesh file names. If the path is of another machine, look beside the file."""
    from PIL import Image

    given = Path(unquote(address).removeprefix("file://").replace("\\", "/"))
    found = [path for path in (mesh.parent / given, mesh.parent / given.name) if path.is_file()]
    try:
        if not found:
            raise FileNotFoundError("it was not found")
        with Image.open(found[0], formats=["PNG", "JPEG", "TIFF", "BMP", "TGA"]) as image:
            return _encoded(image)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        warnings.warn(f"{mesh} is drawn without its texture {address!r}: {error}", stacklevel=1)
        return None


def _encoded(image: Any) -> _Image:
    """Encode an image of Pillow's as glTF takes it. Only a photograph is stored with loss."""
    content, kind = io.BytesIO(), "jpeg" if image.format == "JPEG" else "png"
    image.convert("RGB").save(content, kind, quality=90, compress_level=1)
    return content.getvalue(), f"image/{kind}"


def _scene_meshes(path: Path) -> Iterator[RenderMesh]:
    """Read an OBJ or glTF file with trimesh. Yields nothing if no part of it has a material."""
    import trimesh

    is_obj = path.suffix.lower() == ".obj"
    if is_obj and b"usemtl" not in path.read_bytes():
        return
    for mesh in trimesh.load(path, force="scene", process=False).dump():
        if not (isinstance(mesh, trimesh.Trimesh) and len(mesh.faces)):
            continue
        material, places = getattr(mesh.visual, "material", None), getattr(mesh.visual, "uv", None)
        color = getattr(material, "diffuse" if is_obj else "baseColorFactor", None)
        picture = getattr(material, "image" if is_obj else "baseColorTexture", None)
        if is_obj and material is not None and material.name is None:  # trimesh's stand-in for a missing one
            color = picture = None
        if color is not None:  # glTF's colors are in linear light.
            color = np.append((color[:3] / 255) ** (1 if is_obj else 1 / 2.2), 1.0)
        image = None if picture is None or places is None else _encoded(picture)
        yield _render_mesh(Surface(np.array(mesh.vertices), np.array(mesh.faces)), color, image, places)


def _render_mesh(surface: Surface, color: Floats | None, image: _Image | None, places: Any) -> RenderMesh:
    """Make a mesh with a color or an image. The `places` in the image count upward, unlike a `Texture`'s."""
    if image is None:
        return RenderMesh(*welded(np.ascontiguousarray(surface.vertices + 0.0), surface.faces), color)
    return RenderMesh(*surface, _WHITE, Texture(np.nan_to_num(places) * (1, -1) + (0, 1), *image))
