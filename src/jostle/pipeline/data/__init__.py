"""The data that one stage of a step hands to the next: bodies, pairs, manifolds and impulses."""
