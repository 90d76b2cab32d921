"""Kernels that find the convex hull of points, by the Quickhull algorithm of Barber, Dobkin and Huhdanpaa.

Start with `building.py`, which runs the steps in order.
"""
