"""The detector: its parts, what it says about requests, and its file."""
