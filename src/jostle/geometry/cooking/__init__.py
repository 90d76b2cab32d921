"""Cooking turns a public shape into the records that kernels read."""
