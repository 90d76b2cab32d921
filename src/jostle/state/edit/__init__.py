"""Changes to the state between steps. Each is checked first, and then made whole or not at all."""
