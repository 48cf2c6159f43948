"""Grouping, hashing and packing columns of sightings."""
