"""Sorting of 64-bit keys, for trees and pairs."""

from jostle.native import Array, Long, kernel, local_array

INSERTION_LIMIT = 40
DIGIT_BITS, SHORT_DIGIT_BITS, SHORT_LIMIT = 11, 8, 1000  # short ranges cannot repay a long histogram


@kernel
def sort_keys(keys: Array[Long], spare: Array[Long], start: int, stop: int, low_bit: int, bits: int) -> None:
    """Sort a range by `bits` bits from `low_bit` up, keeping ties in order. Higher bits must be equal."""
    if stop - start <= INSERTION_LIMIT:
        for i in range(start + 1, stop):
            key, slot = keys[i], i
            while slot > start and keys[slot - 1] >> low_bit > key >> low_bit:
                keys[slot] = keys[slot - 1]
                slot -= 1
            keys[slot] = key
        return
    widest = DIGIT_BITS if stop - start > SHORT_LIMIT else SHORT_DIGIT_BITS
    passes = max((bits + widest - 1) // widest, 1)
    width = (bits + passes - 1) // passes
    slots, mask = local_array(int, 1 << DIGIT_BITS), (1 << width) - 1
    source, target = keys, spare
    for digit in range(passes):
        shift = low_bit + digit * width
        for i in range(mask + 1):
            slots[i] = 0
        for i in range(start, stop):
            slots[source[i] >> shift & mask] += 1
        total = start
        for i in range(mask + 1):
            slots[i], total = total, total + slots[i]
        for i in range(start, stop):
            key = source[i]
            slot = slots[key >> shift & mask]
            target[slot], slots[key >> shift & mask] = key, slot + 1
        source, target = target, source
    if passes & 1:
        for i in range(start, stop):
            keys[i] = spare[i]
