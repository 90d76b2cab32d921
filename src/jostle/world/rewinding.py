"""The methods for snapshots and checksums, which a world and a batch share."""

import reprlib

from jostle.state import snapshot as snapshots
from jostle.state.snapshot import Snapshot
from jostle.state.snapshot.contents import Contents, checksum
from jostle.state.storage.store import Store


class Rewinding:
    """Adds `snapshot`, `restore` and `checksum` to a class that has a store."""

    __slots__ = ()
    _store: Store

    def snapshot(self) -> Snapshot:
        """Copy the whole state, for `restore`. It takes time only for bodies that move or have changed."""
        with self._store.lock:
            return snapshots.take(self._store)

    def restore(self, snapshot: Snapshot) -> None:
        """Become exactly what this world, or another, was at a snapshot. Hooks and `threads` stay.

        Handles of that moment work again. Those of bodies and joints that came later raise `RemovedError`.
        """
        if not isinstance(snapshot, Snapshot):
            raise TypeError(f"snapshot must be what world.snapshot() returned, got {reprlib.repr(snapshot)}")
        with self._store.lock:
            held, wanted = snapshot._worlds, self._store.world_count
            if held != wanted:
                raise ValueError(f"the number of worlds is {held} in the snapshot, but {wanted} here")
            snapshots.restore(self._store, snapshot)

    def checksum(self) -> int:
        """Return a 64-bit hash of the state, equal in any process for one version of jostle."""
        with self._store.lock:
            return checksum(Contents.of(self._store))
