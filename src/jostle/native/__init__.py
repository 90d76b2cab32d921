"""Python at native speed: the only code that knows the insides of Numba and LLVM.

Engine code is of two kinds.

A **kernel** is a function marked `@kernel`. It may branch and loop, and Numba compiles it. It never
allocates: it works on `Record`s and their `Array`s, which Python owns.

A **formula** is any plain function that a kernel calls. It runs once, at compile time, on stand-ins
for numbers that emit one instruction for each operator. So it cannot branch on a number (it uses
`select`), its loops unroll, and the same source serves one value, many lanes, or NumPy arrays.

In both, `float` means float32 unless it came from a `Double` or a `Point`, and nothing is fused or
reordered unless the source says so: results are the same bits on every CPU.

With `JOSTLE_INTERPRET=1` nothing is compiled. Both kinds run as plain Python, to the same bits, so that
`print`, `breakpoint()` and tracebacks work in them.

`language/` defines what both are written in. `compiler/` turns that into machine code, and `interpreter/`
runs it directly. `runtime/` is Python's side: records, calls, threads, and where code comes from, which is
a wheel's library or the cache.
"""

from jostle.native.language.functions import (
    bit_count,
    bit_length,
    bits_of,
    clamp,
    double,
    floor,
    fma,
    if_any,
    integer,
    maximum,
    minimum,
    negate,
    product,
    reciprocal,
    select,
    sign,
    single,
    sqrt,
    trailing_zeros,
    where_needed,
)
from jostle.native.language.lanes import (
    any_lane,
    block_from,
    each_number,
    each_of,
    gather,
    gather_block,
    gather_each,
    in_lanes,
    into_lanes,
    lane,
    lane_bits,
    lane_numbers,
    lane_sum,
    lane_value,
    largest_lane,
    load_lanes,
    permute,
    push_lanes,
    scatter,
    smallest_lane,
    splat,
    store_compressed,
    store_lanes,
    transpose_blocks,
    used_lanes,
)
from jostle.native.language.memory import (
    ATOMIC_SPACING,
    Atomic,
    address_of,
    copy_record,
    local,
    local_array,
    memory_barrier,
    overlay,
    overlay_record,
    prefetch,
    prefetch_block,
    prefetching,
    value_barrier,
    zero_record,
)
from jostle.native.runtime.kernels import RETRY, BoundKernel, Kernel, LazyKernel, kernel
from jostle.native.runtime.layout import Byte, Double, Eight, Four, Lanes, Long, Ref, Sixteen, Word
from jostle.native.runtime.machine import LANES
from jostle.native.runtime.records import Array, CacheLine, Record
from jostle.native.runtime.threads import ThreadPool, claim_lock, clock, parallel

__all__ = [
    "ATOMIC_SPACING",
    "LANES",
    "RETRY",
    "Array",
    "Atomic",
    "BoundKernel",
    "Byte",
    "CacheLine",
    "Double",
    "Eight",
    "Four",
    "Kernel",
    "Lanes",
    "LazyKernel",
    "Long",
    "Record",
    "Ref",
    "Sixteen",
    "ThreadPool",
    "Word",
    "address_of",
    "any_lane",
    "bit_count",
    "bit_length",
    "bits_of",
    "block_from",
    "claim_lock",
    "clamp",
    "clock",
    "copy_record",
    "double",
    "each_number",
    "each_of",
    "floor",
    "fma",
    "gather",
    "gather_block",
    "gather_each",
    "if_any",
    "in_lanes",
    "integer",
    "into_lanes",
    "kernel",
    "lane",
    "lane_bits",
    "lane_numbers",
    "lane_sum",
    "lane_value",
    "largest_lane",
    "load_lanes",
    "local",
    "local_array",
    "maximum",
    "memory_barrier",
    "minimum",
    "negate",
    "overlay",
    "overlay_record",
    "parallel",
    "permute",
    "prefetch",
    "prefetch_block",
    "prefetching",
    "product",
    "push_lanes",
    "reciprocal",
    "scatter",
    "select",
    "sign",
    "single",
    "smallest_lane",
    "splat",
    "sqrt",
    "store_compressed",
    "store_lanes",
    "trailing_zeros",
    "transpose_blocks",
    "used_lanes",
    "value_barrier",
    "where_needed",
    "zero_record",
]
