"""Stage 5: from the motion over the substeps to new poses."""
