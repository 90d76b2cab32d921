"""A parallel loop whose output keeps the order of its input.

The input is cut into parts. Each part counts its output, a prefix sum tells it where that goes, and then it
writes it.
"""

from typing import Annotated

from jostle.constants import MAX_POOL
from jostle.native import Array, Record, ThreadPool, clamp, kernel, select

PARTS_PER_THREAD = 4
MAX_PARTS = PARTS_PER_THREAD * MAX_POOL


class OrderedLoop(Record):
    """The parts of such a loop, and where each one's output goes."""

    items: int
    count: int
    places: Annotated[Array[int], MAX_PARTS + 1]  # each part's amount of output; then where that starts

    def divide(self, thread_pool: ThreadPool, items: int, grain: int) -> None:
        """Cut so many items into parts of at least `grain`."""
        most = select(
            (thread_pool.threads > 1) | thread_pool.timed, PARTS_PER_THREAD * thread_pool.threads, 1
        )
        self.items, self.count = items, clamp(items // grain, 1, most)

    def first(self, part: int) -> int:
        """A part's first item. That of the next part is its end."""
        return self.items * part // self.count

    @kernel
    def add_up(self, total: int) -> int:
        """Turn amounts into places, from `total` on. Gives the end."""
        for part in range(self.count):
            self.places[part], total = total, total + self.places[part]
        self.places[self.count] = total
        return total
