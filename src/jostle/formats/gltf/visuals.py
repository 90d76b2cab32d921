"""Reads the meshes, colors and textures that a glTF scene is drawn with."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np

from jostle.checks import Floats
from jostle.constants import MAX_FILE_BYTES
from jostle.errors import FormatError
from jostle.formats.gltf.document import Document
from jostle.formats.gltf.frames import NodeFrame, is_mirrored
from jostle.formats.gltf.items import Item
from jostle.formats.gltf.meshes import primitives, read_vectors
from jostle.formats.gltf.nodes import SceneNode
from jostle.formats.scene import BodySpec, RenderMesh, Texture, media_type_of


class GltfVisuals:
    """Reads a body's meshes when they are first asked for. The simulation needs none of them."""

    def __init__(
        self, document: Document, nodes: dict[int, SceneNode], owners: list[int], bodies: list[BodySpec]
    ) -> None:
        """Keep what is needed to read meshes later. `owners` has the node of each body."""
        self._document, self._nodes, self._owners, self._bodies = document, nodes, owners, bodies
        self._render_meshes: dict[Hashable, list[RenderMesh]] = {}
        self._images: dict[str, tuple[bytes, str]] = {}

    @cached_property
    def _drawn(self) -> dict[int | None, list[SceneNode]]:
        """The nodes with meshes, by their body's node. Scenery that has no body goes with a static one."""
        drawn: dict[int | None, list[SceneNode]] = {}
        owners = set(self._owners)
        for node in self._nodes.values():
            if node.item["mesh"] and node.frame.stretch.any():
                owner = node.solid if node.carrier is None else node.carrier
                drawn.setdefault(owner if owner in owners else None, []).append(node)
        static = [index for index in self._owners if self._nodes[index].carrier is None]
        if None in drawn and static:
            drawn = {index: [] for index in static} | drawn  # the scenery stands for their colliders
            drawn[static[0]] += drawn.pop(None)
        return drawn

    @cached_property
    def _has_scenery(self) -> bool:
        """Whether the scenery can be read, so that it can be drawn in place of the static colliders."""
        first = next(body for body, index in enumerate(self._owners) if self._nodes[index].carrier is None)
        return self.render_meshes(first) is not None

    def render_meshes(self, body: int) -> list[RenderMesh] | None:
        """Return a body's meshes in its own frame, or None if it has none or one cannot be read."""
        owner, scale = self._owners[body], self._bodies[body].components.get("scale", 1)
        if owner not in self._drawn or not (self._drawn[owner] or self._has_scenery):
            return None
        render_meshes = []
        for node in self._drawn[owner]:
            position, rotation = node.frame.seen_from(self._nodes[owner].frame)
            frame = NodeFrame(position / scale, rotation, node.frame.stretch / scale)
            try:
                key = (
                    node.item["mesh"].count(),
                    str(node.item["weights"].value),
                    *map(np.ndarray.tobytes, frame),
                )
                if key not in self._render_meshes:
                    self._render_meshes[key] = self._read(node.item, frame)
            except FormatError:
                return None
            render_meshes += self._render_meshes[key]
        return render_meshes

    def _read(self, node: Item, frame: NodeFrame) -> list[RenderMesh]:
        render_meshes = []
        for primitive, (vertices, faces) in primitives(self._document, node["mesh"], node["weights"], False):
            color, texture = None, None
            if primitive["material"]:
                material = primitive["material"].entry_in(self._document.root["materials"])
                color = _color(material)
                texture = self._texture(primitive, material, len(vertices))
            if len(faces):
                outward = faces[:, ::-1] if is_mirrored(frame.stretch) else faces
                render_meshes.append(RenderMesh(frame.apply(vertices), outward, color, texture))
        return render_meshes

    def _texture(self, primitive: Item, material: Item, vertices: int) -> Texture | None:
        """Read a material's base color texture. A faulty one is left out."""
        root, use = self._document.root, material["pbrMetallicRoughness"]["baseColorTexture"]
        try:
            image = use["index"].entry_in(root["textures"])["source"].entry_in(root["images"])
            accessor = primitive["attributes"][f"TEXCOORD_{use['texCoord'].count(0)}"]
            places = read_vectors(self._document, accessor, 2)
            if image.place not in self._images:
                self._images[image.place] = self._image(image)
        except FormatError:
            return None
        return Texture(places, *self._images[image.place]) if len(places) == vertices else None

    def _image(self, image: Item) -> tuple[bytes, str]:
        """Read the bytes of a PNG or a JPEG image, and tell its media type."""
        if image["uri"]:
            content = bytes(self._document.resolve(image["uri"], MAX_FILE_BYTES))
        else:
            view = image["bufferView"].entry_in(self._document.root["bufferViews"])
            buffer = self._document.buffer(view["buffer"])
            content = bytes(buffer[view["byteOffset"].count(0) :][: view["byteLength"].count()])
        try:
            return content, media_type_of(content)
        except ValueError:
            image.fail("is not a PNG or JPEG image")


def _color(material: Item) -> Floats:
    """Read a material's base color, and convert it from linear light to the gamma of a screen."""
    factor = material["pbrMetallicRoughness"]["baseColorFactor"].vector((1, 1, 1, 1)).clip(0, 1)
    return np.append(factor[:3] ** (1 / 2.2), factor[3] if material["alphaMode"].text("") == "BLEND" else 1)
