"""Fitting a text model to examples alone."""

from collections.abc import Sequence

from urlsift.models.examples import Example
from urlsift.models.text.fitting.placements import as_placed, as_written
from urlsift.models.text.fitting.refit import refit
from urlsift.models.text.model import TextModel


def fit_to_examples(examples: Sequence[Example], seed: int = 0) -> TextModel:
    """Fit a text model that has seen no site."""
    kinds = sorted({example.kind for example in examples if example.kind})
    # An untrained model cannot find an attack inside a longer text, so those join in round two.
    written = as_written(examples, kinds)
    model = refit(TextModel.untrained(kinds), written, seed)
    known = written + as_placed(examples, kinds, seed)
    for _ in range(2):
        model = refit(model, known, seed)
    return model
