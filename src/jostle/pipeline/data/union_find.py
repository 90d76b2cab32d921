"""Union-find: disjoint sets of slots, as a forest of parents. The root of each is its lowest slot."""

from jostle.native import Array, kernel


@kernel
def find_root(parents: Array[int], slot: int) -> int:
    """The root of a slot's set."""
    while parents[slot] != slot:
        parents[slot] = parents[parents[slot]]
        slot = parents[slot]
    return slot


@kernel
def unite(parents: Array[int], a: int, b: int) -> None:
    """Merge the sets of two slots."""
    a, b = find_root(parents, a), find_root(parents, b)
    parents[max(a, b)] = min(a, b)
