"""The bodies, joints and settings of a world: everything that a step depends on.

`schema` declares the tables, `storage` owns them, `edit` changes them between steps, and `snapshot` copies,
saves and restores them. A body or a joint is an entity with an id, and its components are the columns of a
table.
"""
