"""Scoring for the routes: the model in use, and the passes that score and record requests."""
