"""Attacks that no single request shows: what clients do, held against what the site is used to.

counters.py  the bounded table in which a pattern counts
pattern.py   what a pattern is given, and what it answers
patterns/    one file for each
watch.py     all of them behind `count` and `sightings`
notices.py   findings about the model, which travel the same way
"""
