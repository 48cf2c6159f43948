"""Folding any amount of scored traffic into a day's bounded set of sightings."""
