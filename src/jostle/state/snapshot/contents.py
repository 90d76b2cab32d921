"""The whole state as plain arrays, and its checksum.

The list of arrays follows from the fields of `State`.
"""

import hashlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from jostle.shapes import Compound, Mesh, Shape
from jostle.state.schema.body import DYNAMIC
from jostle.state.schema.component import Column
from jostle.state.schema.rules import each
from jostle.state.schema.tables import ROW_FIELDS, SCALARS, TABLES
from jostle.state.snapshot.robot_encoding import encode_robots
from jostle.state.storage.entities import Rows
from jostle.state.storage.robots import RobotRecord
from jostle.state.storage.store import Store

ENTITIES = "bodies", "joints"

# These columns change no result, so the checksum leaves them out.
_UNHASHED = {"bodies.birth", "joints.birth", "settings.incremental_static", "settings.incremental_dynamic"}


class Contents(NamedTuple):
    """The tables and scalars of a state as NumPy arrays, whether from a store, a snapshot or a file."""

    tables: dict[str, Column]
    objects: dict[str, dict[str, Column]]  # the columns beside each table of entities, which may be longer
    scalars: Column  # one record of `State`, of which only the SCALARS count
    next_ids: tuple[int, int]
    robots: tuple[RobotRecord, ...]

    @classmethod
    def of(cls, store: Store) -> "Contents":
        """Return views of a store, which stay valid until it next changes."""
        state, bodies, joints = store.state, store.bodies, store.joints
        tables = {name: state._read(name).view for name in TABLES}
        objects = {"bodies": bodies.objects, "joints": joints.objects}
        return cls(tables, objects, state._memory[None], (bodies.next_id, joints.next_id), store.robots)

    def rows(self, name: str) -> Rows:
        records = self.tables[name]
        return Rows(records, {key: column[: len(records)] for key, column in self.objects[name].items()})

    def fields(self) -> dict[str, Column]:
        """Return a view of every number but the addresses, by names such as `joints.axes.low`."""
        found = {name: self.scalars[name][0, ...] for name in SCALARS} | self.tables
        return {name: column for name, column in _leaves("", found) if name != "bodies.geometry"}

    def columns(self) -> dict[str, Column]:
        """Return the fields and objects without dead rows, so that equal states give equal columns."""
        living = {name: np.flatnonzero(self.tables[name]["alive"]) for name in ENTITIES}
        columns = self.fields()
        for table in ENTITIES:
            columns |= {f"{table}.{name}": column for name, column in self.rows(table).objects.items()}
            del columns[f"{table}.alive"]
        for table, rows in living.items():
            if len(rows) == len(self.tables[table]):
                continue
            new_rows = np.full(len(self.tables[table]) + 1, -1, np.int32)  # the last is for −1
            new_rows[rows] = np.arange(len(rows))
            for name, column in columns.items():
                if name.startswith(f"{table}."):
                    columns[name] = column = column[rows]
                if ROW_FIELDS.get(name) == table:
                    columns[name] = new_rows[column]
        return columns | {"next_ids": np.array(self.next_ids, np.int64)}


def _leaves(prefix: str, columns: Mapping[str, Column]) -> Iterator[tuple[str, Column]]:
    """Flatten nested records into columns of plain numbers with dotted names."""
    for name, column in columns.items():
        if column.dtype.names:
            yield from _leaves(f"{prefix}{name}.", {part: column[part] for part in column.dtype.names})
        else:
            yield prefix + name, column


def text_columns(name: str, texts: Column) -> dict[str, Column]:
    """Pack strings as their UTF-8 bytes end to end, with the number of characters in each."""
    listed = texts.tolist()
    data = np.frombuffer("".join(listed).encode(errors="surrogatepass"), np.uint8)
    return {f"{name}.text": data, f"{name}.length": np.fromiter(map(len, listed), np.int64, len(listed))}


def digest(columns: Mapping[str, Column]) -> bytes:
    """Hash the names, dtypes, shapes and bytes of some columns with SHA-256."""
    hasher = hashlib.sha256()
    for name, column in sorted(columns.items()):
        hasher.update(f"{name} {column.dtype.str} {column.shape}".encode())
        hasher.update(column.tobytes())
    return hasher.digest()


def meshes_in(shape: Shape | None) -> list[Mesh]:
    """List the meshes that a shape is or holds."""
    leaves = [part.shape for _, part in shape._leaves] if isinstance(shape, Compound) else [shape]
    return [leaf for leaf in leaves if isinstance(leaf, Mesh)]


def _hulls_digest(shape: Shape | None) -> int:
    """Hash the hulls that stand in for the meshes of a dynamic body, which may come from another CoACD."""
    hulls = repr([mesh._solid._digest for mesh in meshes_in(shape)])
    return int.from_bytes(hashlib.sha256(hulls.encode()).digest()[:8], "little", signed=True)


def checksum(contents: Contents) -> int:
    """Hash all that can affect a result into 64 bits."""
    columns = {name: column for name, column in contents.columns().items() if name not in _UNHASHED}
    shapes = columns["bodies.shape"]
    columns["bodies.shape"] = each(shapes, lambda shape: shape._digest if shape else 0, np.int64)
    columns["hulls"] = each(shapes[columns["bodies.motion"] == DYNAMIC], _hulls_digest, np.int64)
    columns["robots"] = np.frombuffer(encode_robots(contents.robots), np.uint8)
    for name in "bodies.name", "joints.name":
        columns |= text_columns(name, columns.pop(name))
    return int.from_bytes(digest(columns)[:8], "little")
