"""Keeps snapshots of a world's past in bounded memory, so that the viewer can rewind it."""

import bisect
import math
from operator import attrgetter

from jostle.constants import MAX_TIMELINE_BYTES, MAX_TIMELINE_FRAMES
from jostle.state.snapshot.contents import Contents
from jostle.world import Snapshot, World

_TIME = attrgetter("time")


class Timeline:
    """Snapshots in order of time: every recent one, and older ones evenly spaced."""

    def __init__(self, world: World) -> None:
        self._world = world
        self.start = world.snapshot()
        self.snapshots: list[Snapshot] = [self.start]
        self._largest = 1

    def record(self) -> None:
        """Add the present. Any future that the world has come back from is forgotten."""
        with self._world._store.lock:
            snapshot, tables = self._world.snapshot(), Contents.of(self._world._store).tables
            self._largest = max(self._largest, sum(table.nbytes for table in tables.values()))
        self.snapshots[bisect.bisect_left(self.snapshots, snapshot.time, key=_TIME) :] = [snapshot]
        room = max(8, min(MAX_TIMELINE_FRAMES, MAX_TIMELINE_BYTES // self._largest))  # if they shared nothing
        if len(self.snapshots) > room:
            old, recent = self.snapshots[: -room // 4], self.snapshots[-room // 4 :]
            # The spacing doubles now and then, so what was kept last time mostly stays.
            spacing = 2.0 ** math.ceil(math.log2((old[-1].time - old[0].time) / (room // 2)))
            firsts = {(snapshot.time - old[0].time) // spacing: snapshot for snapshot in reversed(old)}
            self.snapshots = [*reversed(firsts.values()), *recent]

    def go_to(self, time: float) -> None:
        """Restore the snapshot that is nearest to a time in s."""
        after = bisect.bisect_left(self.snapshots, time, key=_TIME)
        nearby = self.snapshots[max(after - 1, 0) : after + 1]
        self._world.restore(min(nearby, key=lambda snapshot: abs(snapshot.time - time)))

    def reset(self) -> None:
        """Go back to the start, and forget the rest."""
        self._world.restore(self.start)
        self.snapshots = [self.start]
