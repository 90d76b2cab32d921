"""Declares every table and component of the state, once."""
