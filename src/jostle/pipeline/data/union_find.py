"""Union-find: disjoint sets of slots, as a forest of parents. The root of each is its lowest slot."""

from jostle.native import Array, kernel, select


@kernel
def find_root(parents: Array[int], slot: int) -> int:
    """The root of a slot's set."""
    while parents[slot] != slot:
        parents[slot] = parents[parents[slot]]
        slot = parents[slot]
    return slot


@kernel
def unite(parents: Array[int], a: int, b: int) -> None:
    """Merge the sets of two slots, by Rem's algorithm: climb from the higher parent, splicing on the way."""
    while parents[a] != parents[b]:
        a, b = select(parents[a] < parents[b], (b, a), (a, b))
        above, parents[a] = parents[a], parents[b]
        if above == a:
            return
        a = above
