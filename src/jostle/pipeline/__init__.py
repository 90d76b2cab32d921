"""The six stages of a step."""
