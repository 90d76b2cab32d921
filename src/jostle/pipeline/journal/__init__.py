"""What happened: export notes it at little cost, and Python makes arrays of it only when asked."""
