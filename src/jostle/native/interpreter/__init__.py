"""Runs kernels as plain Python when `JOSTLE_INTERPRET=1`, so that `print`, pdb and tracebacks work in them.

The engine's own source runs on the same `Value`s and references as when it is compiled, and on the same
memory, so it gives the same bits. `evaluator.py` carries out each instruction, and `adaptation.py` gives
the plain Python in a kernel the meaning that the compiler gives it.
"""
