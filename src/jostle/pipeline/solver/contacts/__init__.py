"""Contact constraints: their rows, and the impulses that keep bodies apart, rub, roll and bounce."""
