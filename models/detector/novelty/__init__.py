"""Novelty: how unusual a request is for the site, whether or not it looks like an attack."""
