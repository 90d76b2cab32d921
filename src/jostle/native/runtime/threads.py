"""Parallel loops inside kernels: a fork-join thread pool with work stealing.

A step has over a hundred points of synchronization, so workers stay in native code and spin between loops.
Each thread has a share of a loop, cut into chunks. It claims its own chunks with compare-and-swap, and then
steals those of others, so the calling thread can finish alone if nobody comes to help. A worker that finds
nothing to do for a while blocks on a lock, and costs nothing until the next loop.

A cache line can take 100 ns to pass between cores. So in a balanced loop only two do: the one that
describes the loop, and the one in which a worker reports.

ARM may reorder plain loads and stores, so all data passes between threads through two edges. The caller
releases the ticket, and a worker acquires it before it reads the loop. A worker releases its count of
finished chunks, and the caller acquires that before it reads the results. Only `patience` is read outside
them, and a stale one changes just who does a chunk. A worker that falls asleep as a loop begins misses that
loop, whose caller then does its share.

Under the interpreter there are no workers, and the calling thread runs every loop in one piece.
"""

import atexit
import ctypes
import os
import sys
import threading
from collections.abc import Callable
from typing import Annotated, Any

from jostle.constants import MAX_POOL
from jostle.native.language.backend import context
from jostle.native.language.functions import select
from jostle.native.language.memory import ATOMIC_SPACING, Atomic, address_of, local
from jostle.native.language.references import fail_if
from jostle.native.runtime.kernels import Kernel, call_address, kernel
from jostle.native.runtime.layout import Long, Ref
from jostle.native.runtime.machine import INTERPRET, cores
from jostle.native.runtime.records import Array, Record

CHUNKS_PER_THREAD = 8  # at most; more would balance the load better, but each costs an atomic operation
SPINS_BEFORE_HELPING = 400  # to take over a chunk moves its data between cores, and later back
SPINS_BEFORE_YIELD = 512  # then other threads get the core, in case there are more threads than cores
IDLE_NANOSECONDS = 1_000_000  # longer than the serial parts of a step, and than the gap between two steps
# One atomic store announces a loop, by its ticket. From the low bits up, a ticket holds the number of chunks
# in each thread's share, the number of threads, and the loop's serial number.
TICKET_FIELD_BITS = 8
TICKET_FIELD_MASK = (1 << TICKET_FIELD_BITS) - 1
TICKET_SERIAL_UNIT = 1 << 2 * TICKET_FIELD_BITS
TICKET_SERIAL_MASK = -TICKET_SERIAL_UNIT
OUT_OF_BOUNDS, EXITING = 1, 2  # reasons for the workers to stop


class ParallelLoop(Atomic, padding=ATOMIC_SPACING):
    """The loop that is being run. Its atomic value is the ticket, which is written last."""

    task: Long
    argument: Long
    first: Long
    count: Long
    patience: Long  # spins before helping; none while some worker stays away


class Worker(Record):
    """One thread of the pool. Both counts start from the serial bits of the ticket, so none needs a reset."""

    claimed: Atomic  # chunks of this thread's share, which others take too once theirs are done
    finished: Atomic  # chunks that this thread has done
    asleep: Atomic
    lock: Atomic  # the address of the lock on which it sleeps


class SystemCalls(Record):
    """Addresses of the few C functions that kernels call. None needs the GIL."""

    clock: Long
    acquire_lock: Long
    release_lock: Long
    yield_core: Long
    clock_fills_slot: bool  # From Python 3.13 on, the clock takes a pointer for its result.


class Workers(Record):
    """The worker threads of this process. They serve one loop at a time."""

    busy: Atomic
    loop: ParallelLoop
    stopping: Atomic
    workers: Annotated[Array[Worker], MAX_POOL]
    short_handed: Atomic  # the last loop's caller did a whole share besides its own
    system: SystemCalls


class ThreadPool(Record):
    """The threads that one world may use."""

    pool: Ref[Workers]
    threads: int
    timed: bool  # for profiling a pool of one thread: whether to keep the sum below
    divisible_nanoseconds: Long  # spent in loops that are long enough for two threads

    def set_threads(self, threads: int) -> None:
        """From Python: use so many threads, the calling one included, but no more than there are cores."""
        self.pool, self.threads = _pool, min(threads, MAX_POOL, cores()) if threads > 1 else 1
        with _starting:
            _start_workers(1 if INTERPRET else self.threads)


def clock(pool: Workers) -> int:
    """In a kernel: Python's performance counter, in nanoseconds."""
    slot = local(Atomic)
    slot.value = 0
    result = call_address(pool.system.clock, address_of(slot))
    return select(pool.system.clock_fills_slot, slot.value, result)


def parallel(
    thread_pool: ThreadPool,
    task: Callable[[Any, int, int], None],
    record: Any,
    count: int,
    grain: int,
    first: int = 0,
) -> None:
    """In a kernel: have `task(record, start, stop)` cover `count` numbers from `first` on.

    No thread gets fewer than `grain`.
    """
    run_loop(thread_pool, Kernel.of(task).traced_address(), address_of(record), first, count, grain)


@kernel
def claim_lock(locks: Array[Any], index: int) -> int:
    """Take the first free one of some atomic locks, from an index on. There must be one for each thread."""
    while locks[index].swap(1):
        index = (index + 1) % len(locks)
    return index


def _pause() -> None:
    context.backend.pause()


@kernel
def _wait(pool: Workers, spins: int) -> None:
    """Spin once, or give the core away if the wait has been long."""
    if spins < SPINS_BEFORE_YIELD:
        _pause()
    else:
        call_address(pool.system.yield_core)


def _next_ticket(last: int, threads: int, share: int) -> int:
    return (last & TICKET_SERIAL_MASK) + TICKET_SERIAL_UNIT + (threads << TICKET_FIELD_BITS) + share


def _count_base(ticket: int) -> int:
    """The number from which the workers count their chunks in this loop."""
    return ticket & TICKET_SERIAL_MASK


def _thread_count(ticket: int) -> int:
    return ticket >> TICKET_FIELD_BITS & TICKET_FIELD_MASK


def _chunks_per_share(ticket: int) -> int:
    return ticket & TICKET_FIELD_MASK


@kernel
def _take_share(pool: Workers, ticket: int, owner: int) -> int:
    """Do what is left of one thread's share, and count the chunks."""
    base, threads, share = _count_base(ticket), _thread_count(ticket), _chunks_per_share(ticket)
    claimed, loop, done = pool.workers[owner].claimed, pool.loop, 0
    while True:
        seen = claimed.get()
        taken = max(seen - base, 0)
        if taken >= share:
            return done
        if claimed.compare_and_swap(seen, base + taken + 1):
            # The loop cannot end before this chunk does, so its description is safe to read.
            chunk, chunks = owner * share + taken, threads * share
            start, stop = loop.count * chunk // chunks, loop.count * (chunk + 1) // chunks
            first, end = loop.first + start, loop.first + stop
            if call_address(loop.task, loop.argument, first, end, checked=False) != 0:
                pool.stopping.set(OUT_OF_BOUNDS)
            done += 1


@kernel
def _help_others(pool: Workers, ticket: int, me: int) -> int:
    """Steal what is left of the other threads' shares, and count the chunks."""
    threads, done = _thread_count(ticket), 0
    for turn in range(1, threads):
        done += _take_share(pool, ticket, (me + turn) % threads)
    return done


@kernel
def _done_by_workers(pool: Workers, ticket: int) -> int:
    """How many chunks of this loop the workers have reported."""
    base, threads, done = _count_base(ticket), _thread_count(ticket), 0
    for i in range(1, threads):
        done += max(pool.workers[i].finished.get() - base, 0)
    return done


@kernel
def run_loop(thread_pool: ThreadPool, task: int, argument: int, first: int, count: int, grain: int) -> None:
    """Announce a loop, take part in it, and wait for its end. A short or nested loop runs on this thread."""
    pool, threads = thread_pool.pool, min(thread_pool.threads, count // grain)
    if thread_pool.timed and count >= 2 * grain:
        thread_pool.timed = False  # a loop within this one must not count twice
        began = clock(pool)
        call_address(task, argument, first, first + count)
        thread_pool.divisible_nanoseconds += clock(pool) - began
        thread_pool.timed = True
        return
    if INTERPRET or threads < 2 or pool.busy.swap(1) != 0:
        call_address(task, argument, first, first + count)
        return
    loop, share = pool.loop, min((count // (grain * threads) + 1) // 2, CHUNKS_PER_THREAD)
    ticket = _next_ticket(loop.value, threads, share)
    loop.task, loop.argument, loop.first, loop.count = task, argument, first, count
    loop.patience = 0 if pool.short_handed.value else SPINS_BEFORE_HELPING
    loop.set(ticket)
    for i in range(1, threads):
        _wake(pool.workers[i], pool.system)
    left, spins, helped = threads * share - _take_share(pool, ticket, 0), 0, 0
    while _done_by_workers(pool, ticket) + helped < left:
        if spins == loop.patience:
            helped = _help_others(pool, ticket, 0)
        _wait(pool, spins)
        spins += 1
    pool.short_handed.value = helped >= share
    failed = pool.stopping.get() == OUT_OF_BOUNDS
    if failed:
        pool.stopping.set(0)
    pool.busy.set(0)
    fail_if(failed)


@kernel
def _wake(worker: Worker, system: SystemCalls) -> None:
    if worker.asleep.get() != 0 and worker.asleep.swap(0) != 0:
        call_address(system.release_lock, worker.lock.value, checked=False)


@kernel
def work(pool: Workers, me: int) -> None:
    """A worker's whole life: do its share of each new loop, steal after a while, and sleep when long idle."""
    worker, ticket, done, spins, idle_since = pool.workers[me], 0, 0, 0, 0
    while pool.stopping.get() != EXITING:
        if pool.loop.get() != ticket:
            ticket = pool.loop.get()
            if me < _thread_count(ticket):
                done, spins = _take_share(pool, ticket, me), 0
                worker.finished.set(_count_base(ticket) + done)
        elif spins == pool.loop.patience + 1 and me < _thread_count(ticket):
            done += _help_others(pool, ticket, me)
            worker.finished.set(_count_base(ticket) + done)
        _wait(pool, spins)
        spins += 1
        if spins == SPINS_BEFORE_YIELD:
            idle_since = clock(pool)
        elif spins > SPINS_BEFORE_YIELD and clock(pool) - idle_since > IDLE_NANOSECONDS:
            worker.asleep.swap(1)
            call_address(pool.system.acquire_lock, worker.lock.value, 1, checked=False)
            spins = SPINS_BEFORE_HELPING + 2


def _new_pool() -> Workers:
    """A pool without threads yet. It borrows CPython's clock and locks, which exist on every system."""
    api, pool = ctypes.pythonapi, Workers()
    pool.system.clock_fills_slot = sys.version_info >= (3, 13)
    if sys.platform == "win32":
        yield_core = ctypes.windll.kernel32.SwitchToThread
    else:
        yield_core = ctypes.CDLL(None).sched_yield
    functions = {
        "clock": api.PyTime_PerfCounterRaw if pool.system.clock_fills_slot else api._PyTime_GetPerfCounter,
        "acquire_lock": api.PyThread_acquire_lock,
        "release_lock": api.PyThread_release_lock,
        "yield_core": yield_core,
    }
    for name, function in functions.items():
        setattr(pool.system, name, ctypes.cast(function, ctypes.c_void_p).value)
    return pool


def _start_workers(threads: int) -> None:
    """Start workers until there are so many threads, the calling one included."""
    allocate_lock = ctypes.PYFUNCTYPE(ctypes.c_int64)(("PyThread_allocate_lock", ctypes.pythonapi))
    for index in range(len(_workers) + 1, threads):
        worker = _pool.workers[index]
        worker.lock.value, worker.asleep.value = allocate_lock(), 0
        ctypes.pythonapi.PyThread_acquire_lock(ctypes.c_void_p(worker.lock.value), 1)
        life, arguments = Kernel.of(work).native, (address_of(_pool), index)
        _workers.append(threading.Thread(target=life, args=arguments, name="jostle", daemon=True))
        _workers[-1].start()


def _restart_after_fork() -> None:
    """The child has none of the workers, and drops any loop that another thread of the parent was in."""
    global _starting
    threads, _starting = len(_workers) + 1, threading.Lock()
    _pool.busy.value, _pool.loop.value = 0, _count_base(_pool.loop.value)
    _workers.clear()
    _start_workers(threads)


@atexit.register
def _stop_workers() -> None:
    """Bring the workers out of native code before Python frees it."""
    _pool.stopping.value = EXITING
    for index, thread in enumerate(_workers, 1):
        ctypes.pythonapi.PyThread_release_lock(ctypes.c_void_p(_pool.workers[index].lock.value))
        if thread.is_alive():  # Ctrl-C may have come just before its start
            thread.join()


_pool, _starting = _new_pool(), threading.Lock()
_workers: list[threading.Thread] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_after_fork)
