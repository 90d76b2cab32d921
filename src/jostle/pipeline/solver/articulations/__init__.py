"""Trees of exact joints, which are solved directly and not by iteration."""
