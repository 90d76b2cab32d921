"""Makes the shape that a collider's `geometry` describes: an implicit shape, a mesh or a convex hull."""

from collections.abc import Hashable

from jostle.checks import Floats
from jostle.formats.gltf.document import Document
from jostle.formats.gltf.frames import IDENTITY_NODE_FRAME, NodeFrame, child_frame, is_mirrored
from jostle.formats.gltf.implicit import implicit_part
from jostle.formats.gltf.items import Item
from jostle.formats.gltf.meshes import read_mesh
from jostle.formats.gltf.nodes import Hierarchy
from jostle.shapes import Mesh, Part
from jostle.shapes.hull import hull_around
from jostle.shapes.triangles import Surface, joined


class GltfShapes:
    """Makes each distinct shape of a file once, so that instances share it."""

    def __init__(self, document: Document, hierarchy: Hierarchy) -> None:
        self._document, self._hierarchy = document, hierarchy
        self._parts: dict[Hashable, Part] = {}

    def part(self, geometry: Item, owner: int, stretch: Floats) -> Part:
        """Return the `geometry` of the node `owner`, stretched, in that node's rigid frame."""
        sources = [source for source in ("shape", "mesh", "node") if geometry[source]]
        if len(sources) != 1:
            geometry.expect("an object with exactly one of shape, mesh and node")
        source, hull = sources[0], geometry["convexHull"].flag()
        index = geometry[source]
        is_own = source == "node" and index.count() == owner
        key = (source, index.count(), hull, is_own, (stretch + 0.0).tobytes())
        if key not in self._parts:
            if source == "shape":
                table = self._document.root["extensions"]["KHR_implicit_shapes"]["shapes"]
                self._parts[key] = implicit_part(index.entry_in(table), stretch)
            else:
                frame = IDENTITY_NODE_FRAME._replace(stretch=stretch)
                vertices, faces = (
                    self._mesh(index, None, frame, hull)
                    if source == "mesh"
                    else self._subtree(index, frame, hull, is_own)
                )
                if not len(vertices):
                    index.fail("has no points" if hull else "has no triangles")
                with geometry.blamed():
                    self._parts[key] = Part(hull_around(vertices) if hull else Mesh(vertices, faces))
        return self._parts[key]

    def _mesh(self, index: Item, weights: Item | None, frame: NodeFrame, hull: bool) -> Surface:
        """Read and transform a mesh.

        A mirroring transform reverses its faces, so that they still face outward.
        """
        vertices, faces = read_mesh(self._document, index, weights, hull)
        return Surface(frame.apply(vertices), faces[:, ::-1] if is_mirrored(frame.stretch) else faces)

    def _subtree(self, index: Item, frame: NodeFrame, hull: bool, is_own: bool) -> Surface:
        """Join the meshes of a node and its descendants.

        Its own transform counts once, and its parents' do not.
        """
        top = index.index_in(self._document.root["nodes"])
        if not is_own:
            frame = child_frame(frame, self._hierarchy.items[top])
        pieces = []
        for _, node in self._hierarchy.below(top, frame):
            self._document.spend(0, index)
            if node.item["mesh"]:
                pieces.append(self._mesh(node.item["mesh"], node.item["weights"], node.frame, hull))
        return joined(pieces)
