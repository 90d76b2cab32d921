"""Sorts 64-bit keys by least-significant-digit radix sort, or by insertion sort if there are few."""

from jostle.constants import INSERTION_SORT_LIMIT
from jostle.geometry.bit_masks import low_bits
from jostle.native import Array, Long, bit_length, clamp, kernel, local_array

# A digit has about as many values as there are keys, within these bits. The histogram stays in the cache.
MIN_RADIX_BITS, MAX_RADIX_BITS = 8, 13


def radix_bits(count: int) -> int:
    """Returns the most bits that one pass over so many keys sorts by."""
    return clamp(bit_length(count) - 1, MIN_RADIX_BITS, MAX_RADIX_BITS)


@kernel
def sort_keys(keys: Array[Long], spare: Array[Long], start: int, stop: int, low_bit: int, bits: int) -> None:
    """Sorts a range stably by the `bits` bits from `low_bit` up. All higher bits must be equal."""
    if stop - start <= INSERTION_SORT_LIMIT:
        for i in range(start + 1, stop):
            key, slot = keys[i], i
            while slot > start and keys[slot - 1] >> low_bit > key >> low_bit:
                keys[slot] = keys[slot - 1]
                slot -= 1
            keys[slot] = key
        return
    widest = radix_bits(stop - start)
    passes = max((bits + widest - 1) // widest, 1)
    width = (bits + passes - 1) // passes
    slots, mask = local_array(int, 1 << MAX_RADIX_BITS), low_bits(width)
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
    if passes & 1:  # An odd number of passes leaves the result in the spare array.
        for i in range(start, stop):
            keys[i] = spare[i]
