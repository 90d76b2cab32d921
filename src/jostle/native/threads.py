"""Parallel loops inside kernels.

A step has over a hundred points of synchronization, so workers stay in native code. They claim chunks
of a loop with atomics, which lets the calling thread finish alone if nobody comes to help. A worker
that finds nothing to do for a while blocks on a lock, and costs nothing until the next loop.
"""

import atexit
import ctypes
import os
import sys
import threading
from collections.abc import Callable
from typing import Annotated, Any

from llvmlite import ir

from jostle.native.kernels import Kernel, Link, call_address, kernel
from jostle.native.layout import Long, Ref
from jostle.native.memory import address_of, fail_if, local
from jostle.native.records import CACHE_LINE, Array, Record
from jostle.native.values import I64, Value, convert, intrinsic, select, trace

MAX_THREADS = 64
CHUNKS_PER_THREAD = 8
SPINS_BEFORE_YIELD = 256  # then other threads get the core, in case there are more threads than cores
IDLE_NANOSECONDS = 1_000_000  # longer than the serial parts of a step, and than the gap between two steps
CLOCK_FILLS_SLOT = sys.version_info >= (3, 13)
OUT_OF_BOUNDS, EXITING = 1, 2  # reasons for the workers to stop


class Atomic(Record, padding=CACHE_LINE):
    value: Long

    def _pointer(self) -> Any:
        return self._place.pointer.code  # type: ignore[attr-defined]

    def get(self) -> Any:
        return Value(trace.builder.load_atomic(self._pointer(), "acquire", 8, typ=I64))

    def update(self, operation: str, operand: int) -> Any:
        """Apply "add", "sub" or "xchg", and give the value before."""
        return Value(
            trace.builder.atomic_rmw(operation, self._pointer(), convert(operand, I64, False).code, "seq_cst")
        )


class Worker(Record):
    unclaimed: Atomic  # chunks left of this thread's share, which others take once theirs are done
    asleep: Atomic
    lock: Long


class System(Record):
    """Addresses of the few C functions that kernels call. None needs the GIL."""

    clock: Long
    acquire_lock: Long
    release_lock: Long
    yield_core: Long


class Pool(Record):
    """The worker threads of this process. They serve one loop at a time."""

    busy: Atomic
    loops: Atomic  # counts the loops started, so that workers notice a new one
    unfinished: Atomic
    stopping: Atomic
    workers: Annotated[Array[Worker], MAX_THREADS]
    system: System
    task: Long
    argument: Long
    count: Long
    share: Long  # chunks for each thread
    threads: Long


class Team(Record):
    """The threads that one world may use."""

    pool: Ref[Pool]
    threads: int
    timed: bool  # for profiling a team of one thread: whether to keep the sum below
    divisible_nanoseconds: Long  # spent in loops that are long enough for two threads

    def hire(self, threads: int) -> None:
        """From Python: use so many threads, the calling one included."""
        self.pool, self.threads = _pool, min(threads, MAX_THREADS)
        with _hiring:
            _start_workers(self.threads)

    def run(self, task: Link, record: Any, count: int, grain: int) -> None:
        """In a kernel: like `parallel`, for a task that is compiled apart."""
        run_loop(self, task.address, address_of(record), count, grain)


def clock(pool: Pool) -> int:
    """In a kernel: Python's performance counter, in nanoseconds."""
    slot = local(Atomic)
    result = call_address(pool.system.clock, address_of(slot))
    return slot.value if CLOCK_FILLS_SLOT else result


def parallel(team: Team, task: Callable[[Any, int, int], None], record: Any, count: int, grain: int) -> None:
    """In a kernel: have `task(record, start, stop)` cover `range(count)`, in chunks of at least `grain`."""
    run_loop(team, Kernel.of(task).traced_address(), address_of(record), count, grain)


def _pause() -> None:
    if trace.builder.module.triple.startswith("x86"):
        intrinsic("llvm.x86.sse2.pause", ir.VoidType())


@kernel
def _wait(pool: Pool, spins: int) -> None:
    if spins < SPINS_BEFORE_YIELD:
        _pause()
    else:
        call_address(pool.system.yield_core)


@kernel
def _run_chunks(pool: Pool, me: int) -> None:
    """Work through this thread's share, which keeps its data in one core's cache, then the others'."""
    threads, done = pool.threads, 0
    for turn in range(threads):
        owner = (me + turn) % threads
        unclaimed = pool.workers[owner].unclaimed
        while unclaimed.get() > 0:
            left = unclaimed.update("sub", 1)
            if left > 0:  # the loop cannot end before this chunk does, so its description holds still
                chunk, chunks = (owner + 1) * pool.share - left, pool.share * pool.threads
                start, stop = pool.count * chunk // chunks, pool.count * (chunk + 1) // chunks
                if call_address(pool.task, pool.argument, start, stop, checked=False) != 0:
                    pool.stopping.update("xchg", OUT_OF_BOUNDS)
                done += 1
    if done:
        pool.unfinished.update("sub", done)


@kernel
def run_loop(team: Team, task: int, argument: int, count: int, grain: int) -> None:
    pool, threads = team.pool, min(team.threads, count // grain)
    if team.timed and count >= 2 * grain:
        team.timed = False  # a loop within this one must not count twice
        began = clock(pool)
        call_address(task, argument, 0, count)
        team.divisible_nanoseconds += clock(pool) - began
        team.timed = True
        return
    if threads < 2 or pool.busy.update("xchg", 1) != 0:
        call_address(task, argument, 0, count)
        return
    share = min(count // (grain * threads), CHUNKS_PER_THREAD)
    pool.task, pool.argument, pool.count, pool.share, pool.threads = task, argument, count, share, threads
    pool.unfinished.update("xchg", share * threads)
    for i in range(threads):
        pool.workers[i].unclaimed.update("xchg", share)
    pool.loops.update("add", 1)
    for i in range(1, threads):
        _wake(pool, i)
    _run_chunks(pool, 0)
    spins = 0
    while pool.unfinished.get() != 0:
        _wait(pool, spins)
        spins += 1
    failed = pool.stopping.get() == OUT_OF_BOUNDS
    if failed:
        pool.stopping.update("xchg", 0)
    pool.busy.update("xchg", 0)
    fail_if(failed)


@kernel
def _wake(pool: Pool, index: int) -> None:
    worker = pool.workers[index]
    if worker.asleep.get() != 0 and worker.asleep.update("xchg", 0) != 0:
        call_address(pool.system.release_lock, worker.lock, checked=False)


@kernel
def work(pool: Pool, me: int) -> None:
    """A worker's whole life."""
    seen, spins, idle_since = 0, 0, clock(pool)
    while pool.stopping.get() != EXITING:
        if pool.loops.get() != seen:
            seen = pool.loops.get()
            if me < pool.threads:
                _run_chunks(pool, me)
                spins, idle_since = 0, clock(pool)
        _wait(pool, spins)
        spins = select(spins < SPINS_BEFORE_YIELD, spins + 1, spins)
        if spins == SPINS_BEFORE_YIELD and clock(pool) - idle_since > IDLE_NANOSECONDS:
            pool.workers[me].asleep.update("xchg", 1)
            call_address(pool.system.acquire_lock, pool.workers[me].lock, 1, checked=False)
            spins, idle_since = 0, clock(pool)


def _new_pool() -> Pool:
    api, pool = ctypes.pythonapi, Pool()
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
        worker.lock, worker.asleep.value, worker.unclaimed.value = allocate_lock(), 0, 0
        ctypes.pythonapi.PyThread_acquire_lock(ctypes.c_void_p(worker.lock), 1)
        life, arguments = Kernel.of(work).native, (address_of(_pool), index)
        _workers.append(threading.Thread(target=life, args=arguments, name="jostle", daemon=True))
        _workers[-1].start()


def _restart_after_fork() -> None:
    """The child has none of the workers, and drops any loop that another thread of the parent was in."""
    global _hiring
    threads, _hiring = len(_workers) + 1, threading.Lock()
    _pool.busy.value = _pool.threads = 0
    for index in range(MAX_THREADS):
        _pool.workers[index].unclaimed.value = 0
    _workers.clear()
    _start_workers(threads)


@atexit.register
def _dismiss() -> None:
    """Bring the workers out of native code before the interpreter frees it."""
    _pool.stopping.value = EXITING
    for index, thread in enumerate(_workers, 1):
        ctypes.pythonapi.PyThread_release_lock(ctypes.c_void_p(_pool.workers[index].lock))
        if thread.is_alive():  # Ctrl-C may have come just before its start
            thread.join()


_pool, _hiring = _new_pool(), threading.Lock()
_workers: list[threading.Thread] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_after_fork)
