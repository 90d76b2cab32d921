"""Joint constraints. Each of a joint's eight coordinates is locked, driven or free."""
