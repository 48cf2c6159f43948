"""Finding the span of each field in a line: by a template, by keys, or by a header."""
