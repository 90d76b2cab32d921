"""From a contact normal to a manifold: the faces that meet, their overlap, and four points of that."""
