"""Scans, scores and models, laid out for a terminal."""
