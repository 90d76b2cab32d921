"""Stage 4: from contacts, joints and forces to velocities."""
