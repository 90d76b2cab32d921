"""Readers that turn scene files into plain descriptions of bodies."""
