"""Kernels that find the convex hull of points, by Barber, Dobkin and Huhdanpaa's quickhull.

Start with `building.py`, which runs the steps in order.
"""
