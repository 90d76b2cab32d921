"""The entities and their components: everything that a step depends on."""
