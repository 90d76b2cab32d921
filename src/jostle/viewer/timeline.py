"""Keeps snapshots of a world's past in bounded memory, so that the viewer can rewind it."""

import bisect
import math
from operator import attrgetter
from typing import NamedTuple

from jostle.constants import MAX_TIMELINE_BYTES, MAX_TIMELINE_FRAMES
from jostle.pipeline.driver import Stats
from jostle.state.snapshot.contents import Contents
from jostle.world import Snapshot, World

_TIME = attrgetter("time")


class TimelineEntry(NamedTuple):
    """The world at one time, with the statistics of the step that led there."""

    time: float
    snapshot: Snapshot
    stats: Stats


def _additions(entry: TimelineEntry) -> tuple[int, ...]:
    """Count the bodies and the joints that had ever been added, and the vehicles."""
    return *entry.snapshot._next_ids, len(entry.snapshot._table("vehicles"))


class Timeline:
    """Entries in order of time: every recent one, and older ones evenly spaced.

    Unless it `may_remove`, the world cannot go on from an entry that lacks bodies or joints which were added
    later, since the program may hold their handles. Such an entry is only previewed.
    """

    def __init__(self, world: World, keeps_past: bool = True, may_remove: bool = True) -> None:
        self._world, self._keeps_past, self._may_remove = world, keeps_past, may_remove
        self._start = self.current = TimelineEntry(world.time, world.snapshot(), world.stats)
        self.entries = [self._start]
        self.settings: dict[str, bool] = {}  # those that the user has switched, which no rewind undoes
        self._moment, self._largest = world._driver.moment, 1

    @property
    def is_previewing(self) -> bool:
        """Whether the world stands at an entry that it cannot go on from."""
        return not self._may_remove and _additions(self.current) != _additions(self.entries[-1])

    @property
    def spacing(self) -> float:
        """The time in s from the current entry to the farther one of its neighbors."""
        now = self.current.time
        return max(self.neighbor(1).time - now, now - self.neighbor(-1).time) or self._world.dt

    def record(self) -> None:
        """Add the present, if a step or an edit has changed it. Any later entries are forgotten."""
        world = self._world
        with world._store.lock:
            if world._driver.moment == self._moment or self.is_previewing:
                return
            stats = self.current.stats if world.time == self.current.time else world.stats
            self.current, self._moment = (
                TimelineEntry(world.time, world.snapshot(), stats),
                world._driver.moment,
            )
            tables = Contents.of(world._store).tables
            self._largest = max(self._largest, sum(table.nbytes for table in tables.values()))
        kept = bisect.bisect_left(self.entries, self.current.time, key=_TIME) if self._keeps_past else 0
        self.entries[kept:] = [self.current]
        room = max(8, min(MAX_TIMELINE_FRAMES, MAX_TIMELINE_BYTES // self._largest))  # if they shared nothing
        if len(self.entries) > room:
            old, recent = self.entries[: -room // 4], self.entries[-room // 4 :]
            # The spacing doubles now and then, so what was kept last time mostly stays.
            spacing = 2.0 ** math.ceil(math.log2((old[-1].time - old[0].time) / (room // 2)))
            firsts = {(entry.time - old[0].time) // spacing: entry for entry in reversed(old)}
            self.entries = [*reversed(firsts.values()), *recent]

    def nearest(self, time: float) -> TimelineEntry:
        """Return the entry that is nearest to a time in s."""
        after = bisect.bisect_left(self.entries, time, key=_TIME)
        return min(self.entries[max(after - 1, 0) : after + 1], key=lambda entry: abs(entry.time - time))

    def neighbor(self, direction: int) -> TimelineEntry:
        """Return the entry before the current one for −1, or after it for 1. The ends are their own."""
        place = bisect.bisect_left(self.entries, self.current.time, key=_TIME) + direction
        return self.entries[min(max(place, 0), len(self.entries) - 1)]

    def go_to(self, entry: TimelineEntry) -> None:
        """Restore an entry. The others stay until the world next changes."""
        world = self._world
        with world._store.lock:
            world.restore(entry.snapshot)
            for name, value in self.settings.items():
                if getattr(world, name) != value:
                    setattr(world, name, value)
            self.current, self._moment = entry, world._driver.moment

    def reset(self) -> None:
        """Go back to the start, and forget the rest unless that is only a preview."""
        self.go_to(self._start)
        if not self.is_previewing:
            self.entries = [self._start]

    def end_preview(self) -> None:
        """Return from a preview to the latest entry."""
        if self.is_previewing:
            self.go_to(self.entries[-1])
