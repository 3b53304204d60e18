"""From words and columns to the numbers that models read."""
