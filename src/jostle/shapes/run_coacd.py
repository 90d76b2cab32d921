"""A script that splits the mesh in one `.npz` file into convex pieces in another.

It runs in a process of its own, so that a crash or an endless search in CoACD costs only that process.
"""

import sys

import numpy as np

if __name__ == "__main__":
    import coacd

    given = dict(np.load(sys.argv[1]))
    mesh = coacd.Mesh(given.pop("vertices"), given.pop("faces"))
    coacd.set_log_level("off")
    pieces = coacd.run_coacd(mesh, **{name: value.item() for name, value in given.items()})
    np.savez(sys.argv[2], *[vertices for vertices, _ in pieces])
