"""Vehicles: a chassis whose wheels are no bodies, but shapes that are cast down onto the ground.

`listing`, `casting` and `wheel_shape` find what each wheel stands on. `preparing` makes rows of that, and
`passes` takes them through the substeps, with the laws in `suspension`, `tires` and `drivetrain`.
docs/vehicles.md explains those.
"""
