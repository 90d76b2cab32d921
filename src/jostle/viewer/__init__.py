"""Shows a world live in the browser, through the library viser. It needs the extra `view`."""

from jostle.viewer.viewer import Viewer, view

__all__ = ["Viewer", "view"]
