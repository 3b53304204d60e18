"""From raw text to words, by a recipe that travels with the data."""
