"""Owns the tables of the state, and keeps track of which rows have changed."""
