"""jostle's benchmarks. `python -m benchmarks` runs them all; each script beside this file also runs alone."""
