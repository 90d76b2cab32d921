import gc
from pathlib import Path

import pytest


def pytest_collection_modifyitems(items):
    """The slow tests go first, so that parallel workers finish together."""
    items.sort(key=lambda item: item.get_closest_marker("slow") is None)


@pytest.fixture(scope="session", autouse=True)
def as_many_threads_as_asked():
    """A pool has no more threads than there are cores, but a small machine must test large pools too."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("jostle.native.runtime.threads.cores", lambda: 1024)
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of other people's files, which are not part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real files in ../shared/data are absent")
    return folder


@pytest.fixture(scope="session", autouse=True)
def every_kernel_that_ran_is_listed():
    """Or else a wheel would lack it. A test calls an inner kernel from a kernel of its own."""
    yield
    from jostle.native import Kernel
    from jostle.pipeline.entry_points import entry_kernels

    loaded = [item for item in gc.get_objects() if type(item) is Kernel and "address" in vars(item)]
    ran = {kernel.name for kernel in loaded if kernel.function.__module__.startswith("jostle.")}
    assert not (unlisted := ran - set(entry_kernels())), f"add {unlisted} to jostle.pipeline.entry_points"
