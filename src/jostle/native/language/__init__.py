"""What kernels and formulas are written in: numbers, lanes and references, with their arithmetic.

The rules here hold for compiled and interpreted code alike. Each operation ends in a call to a `Backend`,
which either emits an instruction or carries it out.
"""
