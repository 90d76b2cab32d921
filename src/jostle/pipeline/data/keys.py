"""Two small numbers packed into one, so that pairs of them can be sorted, searched and linked."""

ROW_BITS = 32


def pair_key(first: int, second: int) -> int:
    """A key that sorts by the first row, and then by the second. It is negative if either is."""
    return first << ROW_BITS | second


def first_of(key: int) -> int:
    return key >> ROW_BITS


def second_of(key: int) -> int:
    return key & (1 << ROW_BITS) - 1


def joint_of(end: int) -> int:
    """The joint of an *end*. Joint j has the end 2 j on its body a, and 2 j + 1 on its body b."""
    return end >> 1


def is_end_b(end: int) -> bool:
    """Whether an end is that on the joint's body b."""
    return end & 1 != 0
