"""Keeps the table of moves, in which a kinematic body has at most one, without searching it in every call."""

from jostle.native import copy_record, kernel
from jostle.state.storage.editor import Editor


@kernel
def find_move(editor: Editor, row: int) -> int:
    """Give the index of a body's move, or −1. The edit must have begun."""
    moves = editor.state.moves
    if editor.moves_indexed_at != editor.state.steps:
        for i in range(len(moves)):
            editor.places[moves[i].row].move = i
        editor.moves_indexed_at = editor.state.steps
    index = editor.places[row].move
    return index if index < len(moves) and moves[index].row == row else -1


@kernel
def end_moves(editor: Editor) -> None:
    """Call off the moves of the bodies that are being edited. The others keep their order."""
    moves = editor.state.moves
    first = len(moves)
    for i in range(len(editor.rows) if len(moves) else 0):
        index = find_move(editor, editor.rows[i])
        if index >= 0:
            moves[index].steps, first = 0, min(first, index)
    kept = first
    for i in range(first, len(moves)):
        if moves[i].steps:
            copy_record(moves[kept], moves[i])
            editor.places[moves[kept].row].move = kept
            kept += 1
    moves.resize(kept)
