"""Parallel loops inside kernels.

A step has over a hundred points of synchronization, so workers stay in native code. They claim chunks
of a loop with atomics, which lets the calling thread finish alone if nobody comes to help. A worker
that finds nothing to do for a while blocks on a lock, and costs nothing until the next loop.

A cache line can take 100 ns to pass between cores. So in a balanced loop only two do: the one that
describes the loop, and the one in which a worker reports.
"""

import atexit
import ctypes
import os
import sys
import threading
from collections.abc import Callable
from typing import Annotated, Any

from llvmlite import ir

from jostle.constants import MAX_POOL
from jostle.native.compiler.memory import address_of, fail_if, local
from jostle.native.compiler.values import I64, Value, convert, intrinsic, trace
from jostle.native.runtime.kernels import Kernel, LazyKernel, call_address, kernel
from jostle.native.runtime.layout import Long, Ref
from jostle.native.runtime.records import CACHE_LINE, Array, Record

CHUNKS_PER_THREAD = 8
SPINS_BEFORE_HELPING = 400  # to take over a chunk moves its data between cores, and later back
SPINS_BEFORE_YIELD = 512  # then other threads get the core, in case there are more threads than cores
IDLE_NANOSECONDS = 1_000_000  # longer than the serial parts of a step, and than the gap between two steps
CLOCK_FILLS_SLOT = sys.version_info >= (3, 13)
SERIAL = 1 << 16  # a loop's ticket is its number × SERIAL + its threads × 256 + the chunks of each
OUT_OF_BOUNDS, EXITING = 1, 2  # reasons for the workers to stop


class Atomic(Record, padding=CACHE_LINE):
    value: Long

    def _pointer(self) -> Any:
        return self._place.pointer.code  # type: ignore[attr-defined]

    def get(self) -> Any:
        return Value(trace.builder.load_atomic(self._pointer(), "acquire", 8, typ=I64))

    def set(self, value: int) -> None:
        builder = trace.builder  # whose own method cannot take a pointer without a type
        builder._insert(
            ir.StoreAtomicInstr(builder.block, convert(value, I64).code, self._pointer(), "release", 8)
        )

    def swap(self, value: int) -> Any:
        """Give the value before."""
        return Value(trace.builder.atomic_rmw("xchg", self._pointer(), convert(value, I64).code, "seq_cst"))

    def replace(self, old: Any, new: Any) -> Any:
        """Only if it still has the old value, which is what this tells."""
        result = trace.builder.cmpxchg(self._pointer(), old.code, new.code, "seq_cst")
        return Value(trace.builder.extract_value(result, 1))


class Loop(Atomic, padding=CACHE_LINE):
    """Its value is the ticket, which is written last."""

    task: Long
    argument: Long
    first: Long
    count: Long
    patience: Long  # spins before helping; none while some worker stays away


class Worker(Record):
    # Both counts start from a loop's number × SERIAL, so nobody has to reset them.
    claimed: Atomic  # chunks of this thread's share, which others take too once theirs are done
    finished: Atomic  # chunks that this thread has done
    asleep: Atomic
    lock: Atomic


class System(Record):
    """Addresses of the few C functions that kernels call. None needs the GIL."""

    clock: Long
    acquire_lock: Long
    release_lock: Long
    yield_core: Long


class Workers(Record):
    """The worker threads of this process. They serve one loop at a time."""

    busy: Atomic
    loop: Loop
    stopping: Atomic
    workers: Annotated[Array[Worker], MAX_POOL]
    short_handed: Atomic  # the last loop's caller did a whole share besides its own
    system: System


class ThreadPool(Record):
    """The threads that one world may use."""

    pool: Ref[Workers]
    threads: int
    timed: bool  # for profiling a team of one thread: whether to keep the sum below
    divisible_nanoseconds: Long  # spent in loops that are long enough for two threads

    def set_threads(self, threads: int) -> None:
        """From Python: use so many threads, the calling one included."""
        self.pool, self.threads = _pool, min(threads, MAX_POOL)
        with _starting:
            _start_workers(self.threads)

    def run(self, task: LazyKernel, record: Any, count: int, grain: int) -> None:
        """In a kernel: like `parallel`, for a task that is compiled apart."""
        run_loop(self, task.address, address_of(record), 0, count, grain)


def clock(pool: Workers) -> int:
    """In a kernel: Python's performance counter, in nanoseconds."""
    slot = local(Atomic)
    result = call_address(pool.system.clock, address_of(slot))
    return slot.value if CLOCK_FILLS_SLOT else result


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


def _pause() -> None:
    if trace.builder.module.triple.startswith("x86"):
        intrinsic("llvm.x86.sse2.pause", ir.VoidType())


@kernel
def _wait(pool: Workers, spins: int) -> None:
    if spins < SPINS_BEFORE_YIELD:
        _pause()
    else:
        call_address(pool.system.yield_core)


def _terms(ticket: int) -> tuple[int, int, int]:
    """Where a loop's counts start, its threads, and the chunks of each."""
    return ticket & -SERIAL, ticket >> 8 & 255, ticket & 255


@kernel
def _take_share(pool: Workers, ticket: int, owner: int) -> int:
    """Do what is left of one thread's share, and count the chunks."""
    (zero, threads, share), claimed, loop, done = _terms(ticket), pool.workers[owner].claimed, pool.loop, 0
    while True:
        seen = claimed.get()
        taken = max(seen - zero, 0)
        if taken >= share:
            return done
        if claimed.replace(seen, zero + taken + 1):  # now the loop cannot end, so its description holds still
            chunk, chunks = owner * share + taken, threads * share
            start, stop = loop.count * chunk // chunks, loop.count * (chunk + 1) // chunks
            if (
                call_address(loop.task, loop.argument, loop.first + start, loop.first + stop, checked=False)
                != 0
            ):
                pool.stopping.set(OUT_OF_BOUNDS)
            done += 1


@kernel
def _help_others(pool: Workers, ticket: int, me: int) -> int:
    threads, done = _terms(ticket)[1], 0
    for turn in range(1, threads):
        done += _take_share(pool, ticket, (me + turn) % threads)
    return done


@kernel
def _done_by_workers(pool: Workers, ticket: int) -> int:
    (zero, threads, _), done = _terms(ticket), 0
    for i in range(1, threads):
        done += max(pool.workers[i].finished.get() - zero, 0)
    return done


@kernel
def run_loop(thread_pool: ThreadPool, task: int, argument: int, first: int, count: int, grain: int) -> None:
    pool, threads = thread_pool.pool, min(thread_pool.threads, count // grain)
    if thread_pool.timed and count >= 2 * grain:
        thread_pool.timed = False  # a loop within this one must not count twice
        began = clock(pool)
        call_address(task, argument, first, first + count)
        thread_pool.divisible_nanoseconds += clock(pool) - began
        thread_pool.timed = True
        return
    if threads < 2 or pool.busy.swap(1) != 0:
        call_address(task, argument, first, first + count)
        return
    loop, share = pool.loop, min((count // (grain * threads) + 1) // 2, CHUNKS_PER_THREAD)
    ticket = (loop.value & -SERIAL) + SERIAL + (threads << 8) + share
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
def _wake(worker: Worker, system: System) -> None:
    if worker.asleep.get() != 0 and worker.asleep.swap(0) != 0:
        call_address(system.release_lock, worker.lock.value, checked=False)


@kernel
def work(pool: Workers, me: int) -> None:
    """A worker's whole life."""
    worker, ticket, done, spins, idle_since = pool.workers[me], 0, 0, 0, 0
    while pool.stopping.get() != EXITING:
        if pool.loop.get() != ticket:
            ticket = pool.loop.get()
            if me < _terms(ticket)[1]:
                done, spins = _take_share(pool, ticket, me), 0
                worker.finished.set(_terms(ticket)[0] + done)
        elif spins == pool.loop.patience + 1 and me < _terms(ticket)[1]:
            done += _help_others(pool, ticket, me)
            worker.finished.set(_terms(ticket)[0] + done)
        _wait(pool, spins)
        spins += 1
        if spins == SPINS_BEFORE_YIELD:
            idle_since = clock(pool)
        elif spins > SPINS_BEFORE_YIELD and clock(pool) - idle_since > IDLE_NANOSECONDS:
            worker.asleep.swap(1)
            call_address(pool.system.acquire_lock, worker.lock.value, 1, checked=False)
            spins = SPINS_BEFORE_HELPING + 2


def _new_pool() -> Workers:
    api, pool = ctypes.pythonapi, Workers()
    if sys.platform == "win32":
        yield_core = ctypes.windll.kernel32.SwitchToThread
    else:
        yield_core = ctypes.CDLL(None).sched_yield
    functions = {
        "clock": api.PyTime_PerfCounterRaw if CLOCK_FILLS_SLOT else api._PyTime_GetPerfCounter,
        "acquire_lock": api.PyThread_acquire_lock,
        "release_lock": api.PyThread_release_lock,
        "yield_core": yield_core,
    }
    for name, function in functions.items():
        setattr(pool.system, name, ctypes.cast(function, ctypes.c_void_p).value)
    return pool


def _start_workers(threads: int) -> None:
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
    _pool.busy.value, _pool.loop.value = 0, _pool.loop.value & -SERIAL
    _workers.clear()
    _start_workers(threads)


@atexit.register
def _dismiss() -> None:
    """Bring the workers out of native code before the interpreter frees it."""
    _pool.stopping.value = EXITING
    for index, thread in enumerate(_workers, 1):
        ctypes.pythonapi.PyThread_release_lock(ctypes.c_void_p(_pool.workers[index].lock.value))
        if thread.is_alive():  # Ctrl-C may have come just before its start
            thread.join()


_pool, _starting = _new_pool(), threading.Lock()
_workers: list[threading.Thread] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_after_fork)
