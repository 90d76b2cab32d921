"""The kernel that turns the rows of removed bodies into dead ones."""

from jostle.geometry.cooking.records import Geometry
from jostle.native import copy_record, kernel
from jostle.state.storage.editor import Editor, finish_edit
from jostle.state.storage.moves import end_moves


@kernel
def finish_removal(editor: Editor, no_geometry: Geometry) -> None:
    """Finish an edit by removing its bodies, with their forces and moves."""
    bodies, pushes, kept = editor.state.bodies, editor.state.pushes, 0
    for i in range(len(editor.rows)):
        bodies[editor.rows[i]].alive, bodies[editor.rows[i]].geometry = False, no_geometry
    for i in range(len(pushes)):
        if bodies[pushes[i].row].alive:
            copy_record(pushes[kept], pushes[i])
            kept += 1
    pushes.resize(kept)
    end_moves(editor)
    finish_edit(editor, False)
