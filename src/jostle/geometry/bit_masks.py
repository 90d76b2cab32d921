"""Names for the operations on an integer that is used as a set, such as one with a bit for each lane.

A loop over such a set takes `trailing_zeros(mask)` as its next member, and then `without_lowest_bit(mask)`.
"""


def bit_at(mask: int, index: int) -> int:
    """Returns 1 if the bit at this index is set, and 0 if it is not."""
    return mask >> index & 1


def without_lowest_bit(mask: int) -> int:
    """Returns the mask with its lowest set bit cleared."""
    return mask & mask - 1


def low_bits(count: int) -> int:
    """Returns a mask in which the lowest `count` bits are set."""
    return (1 << count) - 1
