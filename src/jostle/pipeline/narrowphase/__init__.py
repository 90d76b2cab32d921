"""Stage 3: from pairs to manifolds of exact contact points."""
