"""Turns kernels and formulas into machine code, through Numba and LLVM."""
