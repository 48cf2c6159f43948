"""ADOA, CADE, and the URL detector built on them."""
