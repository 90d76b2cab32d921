"""Stage 6: write the results of the step to the state."""
