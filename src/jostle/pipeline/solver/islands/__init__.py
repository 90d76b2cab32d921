"""Finds the islands of the constraint graph, estimates their loads, and chooses the substeps of each."""
