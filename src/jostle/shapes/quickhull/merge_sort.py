"""A bottom-up merge sort, for keys of three numbers, which are too long for the trees' radix sort."""

from jostle.math import Point, Vec3
from jostle.native import Array, Record, copy_record, kernel, select


class SortItem(Record):
    """A key, with the index of what it belongs to."""

    key: Point
    index: int  # of what the key belongs to


class MergeSort(Record):
    """The items to sort, and a second array that each pass merges them into."""

    items: Array[SortItem]
    spare: Array[SortItem]  # as many

    def put(self, slot: int, key: Vec3, index: int) -> None:
        self.items[slot].key, self.items[slot].index = key, index

    @kernel
    def run(self, count: int) -> None:
        """Sort the first `count` items by their keys' x, then y, then z. Ties keep their order."""
        source, target, width, is_swapped = self.items, self.spare, 1, False
        while width < count:
            for start in range(0, count, 2 * width):
                middle, stop = min(start + width, count), min(start + 2 * width, count)
                left, right = start, middle
                for slot in range(start, stop):
                    from_right = left == middle
                    if (left < middle) & (right < stop):
                        from_right = precedes(source[right].key, source[left].key)
                    copy_record(target[slot], source[select(from_right, right, left)])
                    left, right = left + 1 - from_right, right + from_right
            source, target, width, is_swapped = target, source, 2 * width, not is_swapped
        if is_swapped:
            for slot in range(count):
                copy_record(target[slot], source[slot])


def precedes(a: Vec3, b: Vec3) -> bool:
    """Whether a comes before b, by x, then y, then z."""
    return (a.x < b.x) | (a.x == b.x) & ((a.y < b.y) | (a.y == b.y) & (a.z < b.z))
