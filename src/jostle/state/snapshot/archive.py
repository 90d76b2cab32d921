"""Converts a state to and from the named arrays that a saved world or a pickle holds. See docs/saving.md."""

import reprlib
from collections.abc import Mapping

import numpy as np

from jostle import __version__, checks
from jostle.checks import ANY_LENGTH, Dimensions
from jostle.constants import MAX_BODIES, MAX_JOINTS
from jostle.errors import FormatError
from jostle.native.runtime.records import aligned_zeros
from jostle.shapes.encoding import POOLS, decode_shapes, encode_shapes
from jostle.state.schema.component import Column
from jostle.state.schema.rules import each
from jostle.state.schema.tables import TABLES
from jostle.state.snapshot.contents import ENTITIES, Contents, digest, text_columns
from jostle.state.snapshot.robot_encoding import decode_robots, encode_robots
from jostle.state.snapshot.validation import DERIVED, complete
from jostle.state.storage.store import Store

FORMAT = 2
_MAX_ROWS = {"bodies": MAX_BODIES, "joints": MAX_JOINTS}


def encode(contents: Contents, visuals: Mapping[str, Column] | None = None) -> dict[str, Column]:
    """Convert a state to arrays of plain numbers, leaving out the columns that follow from others.

    The arrays of `visuals` are only passed along, so that the digest covers them too.
    """
    arrays = {name: column for name, column in contents.columns().items() if name not in DERIVED}
    places, shapes = encode_shapes(dict.fromkeys(arrays["bodies.shape"].tolist()))
    arrays["bodies.shape"] = each(arrays["bodies.shape"], lambda shape: places.get(shape, -1), np.int32)
    for table in ENTITIES:
        arrays |= text_columns(f"{table}.name", arrays.pop(f"{table}.name"))
    arrays |= {f"shapes.{name}": array for name, array in shapes.items()}
    arrays["robots"] = np.frombuffer(encode_robots(contents.robots), np.uint8)
    arrays |= {"format": np.array(FORMAT), "release": np.frombuffer(__version__.encode(), np.uint8)}
    arrays |= visuals or {}
    return with_digest({name: np.array(column, order="C") for name, column in arrays.items()})


def visuals_in(arrays: Mapping[str, Column]) -> dict[str, Column]:
    """Pick out the arrays that hold the visual meshes, which are no part of the state."""
    return {name: array for name, array in arrays.items() if name.startswith("visuals.")}


def with_digest(arrays: Mapping[str, Column]) -> dict[str, Column]:
    """Return the same arrays, with a `digest` that is the hash of all the others."""
    others = {name: array for name, array in arrays.items() if name != "digest"}
    return others | {"digest": np.frombuffer(digest(others), np.uint8)}


def decode(arrays: Mapping[str, Column], source: object) -> Contents:
    """Convert arrays back to a state. If anything is wrong, raise a `FormatError` that names the `source`."""
    try:
        return _decoded(dict(arrays))
    except (ValueError, TypeError) as error:
        raise FormatError(f"{source}: {error}") from None


def _decoded(arrays: dict[str, Column]) -> Contents:
    """Check the format and the digest, fill blank tables from the arrays, and validate the result."""
    if "format" not in arrays or not all(type(array) is np.ndarray for array in arrays.values()):
        raise ValueError("it is not a saved world")
    version = int(checks.integers("format", arrays["format"], low=1))
    if version > FORMAT:
        raise ValueError(f"it has format {version}, but jostle {__version__} reads up to {FORMAT}: upgrade")
    if not np.array_equal(with_digest(arrays)["digest"], _take(arrays, "digest", np.uint8, (32,))):
        raise ValueError("it was edited or damaged: its digest does not match")
    for name in "format", *visuals_in(arrays):
        del arrays[name]
    _take(arrays, "release", np.uint8, (ANY_LENGTH,))

    empty = Store()
    tables = {name: _empty_table(name, arrays) for name in TABLES}
    for table, entities in zip(ENTITIES, (empty.bodies, empty.joints), strict=True):
        for name in entities.defaults.keys() - entities.objects.keys():
            tables[table][name] = entities.defaults[name]
    tables["joints"]["axes"]["max_velocity"] = np.inf
    objects = {table: {"name": _texts(arrays, f"{table}.name", len(tables[table]))} for table in ENTITIES}
    next_body, next_joint = _take(arrays, "next_ids", np.int64, (2,)).tolist()
    listed = _take(arrays, "robots", np.uint8, (ANY_LENGTH,)).tobytes() if version > 1 else b"[]"
    robots = decode_robots(listed, (next_body, next_joint))
    contents = Contents(tables, objects, empty.state._memory[None], (next_body, next_joint), robots)
    for name, column in contents.fields().items():
        if name in arrays and name not in DERIVED:  # one that came after the file keeps its default
            column[...] = _take(arrays, name, column.dtype, column.shape)

    places = _take(arrays, "bodies.shape", np.int32, (len(tables["bodies"]),))
    text = _take(arrays, "shapes.list", np.uint8, (ANY_LENGTH,)).tobytes()
    pools = {name: _take(arrays, f"shapes.{name}", kind, (ANY_LENGTH,)) for name, kind in POOLS.items()}
    if arrays:
        raise ValueError(f"it holds an unknown array, {reprlib.repr(next(iter(arrays)))}")
    shapes = decode_shapes(text, pools)
    places = checks.integers("bodies.shape", places, places.shape, low=-1, high=len(shapes) - 1)
    objects["bodies"]["shape"] = np.array([*shapes, None], object)[places]
    complete(contents)
    return contents


def _take(arrays: dict[str, Column], name: str, dtype: object, shape: Dimensions) -> Column:
    """Remove an array from those that are still unread, and check its dtype and shape."""
    if name not in arrays:
        raise ValueError(f"it lacks the array {name}")
    if (array := arrays.pop(name)).dtype != dtype:
        raise ValueError(f"{name} must be of {np.dtype(dtype)}, not {array.dtype}")  # type: ignore[call-overload]
    return checks.shaped(name, array, shape)


def _empty_table(name: str, arrays: dict[str, Column]) -> Column:
    """Allocate a table for the rows in a file, unless a small file asks for far more memory than it fills."""
    columns = [array for key, array in arrays.items() if key.startswith(f"{name}.") and ".name." not in key]
    count = max((len(array) for array in columns if array.ndim), default=0)
    if count > _MAX_ROWS.get(name, 2**31 - 1):
        raise ValueError(f"{name} has too many rows: {count}")
    if count * TABLES[name].itemsize > 4 * sum(array.nbytes for array in columns):
        raise ValueError(f"most columns of {name} are missing, or shorter than {count} rows")
    return aligned_zeros(count, TABLES[name])


def _texts(arrays: dict[str, Column], name: str, count: int) -> Column:
    """Read the strings that `text_columns` packed."""
    lengths = _take(arrays, f"{name}.length", np.int64, (count,))
    try:
        text = _take(arrays, f"{name}.text", np.uint8, (ANY_LENGTH,)).tobytes().decode(errors="surrogatepass")
    except UnicodeDecodeError:
        raise ValueError(f"{name}.text must be UTF-8") from None
    ends = checks.integers(f"{name}.length", lengths, (count,), low=0, high=len(text)).cumsum().tolist()
    if lengths.sum() != len(text):
        raise ValueError(f"{name}.length must add up to the length of the text")
    return np.fromiter((text[start:end] for start, end in zip([0, *ends], ends, strict=False)), object, count)
