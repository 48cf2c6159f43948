"""From the span of each field to Arrow columns, the same way for every format."""
