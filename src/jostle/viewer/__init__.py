"""A world live in the browser. It needs the extra `view`."""

from jostle.viewer.viewer import Viewer, view

__all__ = ["Viewer", "view"]
