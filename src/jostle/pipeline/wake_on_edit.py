"""An edit wakes what it touches at once, so that the state alone says who sleeps."""

import weakref

from jostle.native import Kernel, address_of
from jostle.pipeline.sleep.waking_on_edit import locate_edit, wake_around_edit
from jostle.pipeline.stages import Driven
from jostle.state.storage.store import Store


class Waker:
    """Gives a store's edits what they need to wake sleepers. It is asked only once something sleeps."""

    def __init__(self, world: Driven, store: Store) -> None:
        self._world, self._editor = weakref.ref(world), store.editor
        self._physics: object = None  # keeps the record alive that the editor points at
        store.prepare_waking, store.editor.has_waker = self._prepare, True

    def _prepare(self) -> None:
        """Load the kernels, bring the tree of sleepers up to date, or make room: whichever is lacking."""
        editor, world = self._editor, self._world()
        if world is None:
            editor.has_waker = False
            return
        driver = world._driver
        sleep, state = driver.physics.sleep, driver.store.state
        if not editor.before_edit.address:
            self._physics, editor.waker = driver.physics, address_of(sleep)
            editor.after_edit.address = Kernel.of(wake_around_edit).address
            editor.before_edit.address = Kernel.of(locate_edit).address
        elif state.new_sleepers or state.renumbered or len(sleep.woken):
            driver.open_step = None
            driver.update_colliders()
        elif not sleep.make_room():
            raise RuntimeError("an edit asked for nothing, yet cannot go on")
