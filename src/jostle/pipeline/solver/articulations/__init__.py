"""Solves the articulations, with all that touches them, to convergence. docs/articulations.md explains how.

A *cluster* is some trees of exact joints, the loose bodies that are nearest to them in the constraint graph,
and the constraints among all of those. Each of its constraints is one or more rows. A cluster without loose
bodies is *closed*, and takes its substeps on its own. An *open* one takes them along with the blocks of its
island.
"""
