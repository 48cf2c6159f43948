"""What the models see of a field: key groups, the 8 statistics, tokens, n-grams and events."""
