"""Runs many independent simulations, on this machine's cores or on a Dask cluster."""

import reprlib
import warnings
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    as_completed,
    wait,
)
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, TypeAlias, TypeVar

from jostle.errors import missing_extra

Parameter = TypeVar("Parameter")
Result = TypeVar("Result")
Job: TypeAlias = Callable[[], Any]
Finished: TypeAlias = Generator[tuple[int, Future[Any]], None, None]  # jobs as they end, with their places


def sweep(
    function: Callable[[Parameter], Result], parameters: Iterable[Parameter], executor: Any = None
) -> list[Result | BaseException]:
    """Call `function(parameter)` for each parameter, in parallel. The results come in their order.

    A call that fails leaves its exception in the list, with a warning, and the others go on. `executor` is a
    `concurrent.futures.Executor`, a Dask client or the address of a Dask scheduler. By default the calls run
    in new processes, one a core. A terminal shows the progress.
    """
    if not callable(function):
        raise TypeError(f"function must be callable, got {reprlib.repr(function)}")
    results = run_jobs([partial(function, parameter) for parameter in parameters], executor)
    if failed := [place for place, result in enumerate(results) if isinstance(result, BaseException)]:
        first = f"the first is number {failed[0]}: {results[failed[0]]!r}"
        warnings.warn(f"{len(failed)} of {len(results)} runs failed; {first}", RuntimeWarning, stacklevel=2)
    return results


def run_jobs(jobs: list[Job], executor: Any) -> list[Any]:
    """Run the jobs and return their results in order. A job that fails gives its exception as its result."""
    from tqdm import tqdm

    results: list[Any] = [None] * len(jobs)
    with ExitStack() as stack:
        if isinstance(executor, str):
            executor = stack.enter_context(_connect(executor))
        if hasattr(executor, "get_executor"):
            executor = executor.get_executor(pure=False)  # or else Dask would merge equal calls
        if executor is not None and not isinstance(executor, Executor):
            expected = "an Executor, a Dask client or a scheduler's address"
            raise TypeError(f"executor must be {expected}, got {reprlib.repr(executor)}")
        finished = stack.enter_context(closing(_locally(jobs) if executor is None else _on(executor, jobs)))
        bar = stack.enter_context(tqdm(total=len(jobs), unit=" runs", disable=None, leave=False))
        for place, future in finished:
            results[place] = _outcome(future)
            bar.update()
    return results


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("a cluster", "cluster", "dask[distributed]") from None
    if not address:  # Dask would start a cluster of its own
        raise ValueError("the scheduler's address is empty")
    return Client(address, set_as_default=False)


def _submit(executor: Executor, job: Job) -> Future[Any]:
    """Submit a job. If that itself fails, return a future that holds the error, so that the others go on."""
    try:
        return executor.submit(job)
    except Exception as error:  # such as a parameter that does not pickle
        future: Future[Any] = Future()
        future.set_exception(error)
        return future


def _outcome(future: Future[Any]) -> Any:
    if future.cancelled():
        return CancelledError("the run was canceled")
    error = future.exception()
    return future.result() if error is None else error


def _on(executor: Executor, jobs: list[Job]) -> Finished:
    """Run the jobs on an executor, and yield each as it ends. Leaving early cancels the rest."""
    places: dict[Future[Any], int] = {}
    try:
        for place, job in enumerate(jobs):
            places[_submit(executor, job)] = place
        for future in as_completed(places):
            yield places[future], future
    finally:
        for future in places:
            future.cancel()


def _locally(jobs: list[Job]) -> Finished:
    """Run the jobs in new processes, and yield each as it ends.

    A pool breaks as a whole when one of its processes dies, so each process is a pool of its own.
    """
    from loky import ProcessPoolExecutor, cpu_count

    waiting = list(enumerate(jobs))[::-1]
    pools = [ProcessPoolExecutor(1) for _ in range(min(cpu_count(), len(jobs)))]
    idle = list(range(len(pools)))
    running: dict[Future[Any], tuple[int, int]] = {}
    try:
        while waiting or running:
            while waiting and idle:
                (place, job), pool = waiting.pop(), idle.pop()
                running[_submit(pools[pool], job)] = place, pool
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                place, pool = running.pop(future)
                if isinstance(future.exception(), BrokenExecutor):
                    pools[pool].shutdown()
                    pools[pool] = ProcessPoolExecutor(1)
                idle.append(pool)
                yield place, future
    finally:
        for executor in pools:
            executor.shutdown(kill_workers=bool(running))
