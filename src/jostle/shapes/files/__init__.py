"""Reads mesh files, with a module for each format. Start with `reader.py`."""
