"""Makes `fork` wait until no other thread is in the middle of changing a world.

The child has only the thread that forked. Any other would leave it half a step, and a lock that nobody
releases. A long call of `step` keeps its lock, so it pauses between two stages instead while the fork lasts.
"""

import os
import threading
import weakref

from jostle.constants import FORK_POLL_SECONDS

_gate = threading.RLock()  # held while a fork lasts
_all: set[weakref.ref["Locked"]] = set()
_taken: list["Locked"] = []  # those whose locks the forking thread holds
_paused: list["Locked"] = []  # and those in which another thread waits


class Locked:
    """The part of a store that says who may change it."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.busy = ""  # what is going on that forbids edits, such as "a hook"
        self.is_paused = False
        _all.add(weakref.ref(self, _all.discard))

    def pause(self) -> None:
        """Wait for a fork, if one is under way. The caller holds the lock, and the state is whole."""
        try:
            self.is_paused = True
            with _gate:
                self.is_paused = False
        finally:
            self.is_paused = False

    def abandon_call(self) -> None:
        """In a forked child, end the call of the thread that held the lock in the parent."""
        self.lock, self.busy, self.is_paused = threading.RLock(), "", False


def _before_fork() -> None:
    _gate.acquire()
    for store in filter(None, [reference() for reference in _all.copy()]):
        while not store.lock.acquire(timeout=FORK_POLL_SECONDS):
            if store.is_paused or store.busy:  # A thread in a hook pauses before it next writes.
                _paused.append(store)
                break
        else:
            _taken.append(store)


def _after_fork() -> None:
    _paused.clear()
    while _taken:
        _taken.pop().lock.release()
    _gate.release()


def _after_fork_in_child() -> None:
    for store in _paused:
        store.abandon_call()
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child)
