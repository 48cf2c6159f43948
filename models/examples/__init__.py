"""Attacks and harmless look-alikes that join every training.

`attacks/KIND.txt` and `harmless/*.txt` hold one template a line, and `names.txt` holds the
definitions that they share. docs/detection.md describes the files.
"""

from urlsift.models.examples.loading import KINDS, Example, load_examples

__all__ = ["KINDS", "Example", "load_examples"]
