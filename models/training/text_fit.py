"""Teaching the text model the attacks that it misses, without unteaching it anything.

What is learned becomes one more kind beside the starter's. A field's margin is that of its worst
kind, so no label and no traffic can lower it.
"""

import random
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from urlsift.models.examples import Example
from urlsift.models.text.fitting.labelled_fields import HARMLESS, LabelledFields
from urlsift.models.text.fitting.placements import as_written
from urlsift.models.text.fitting.refit import refit
from urlsift.models.text.model import TextModel

_MOST_EXAMPLES = 4_000
_MOST_HARMLESS = 28_000
_EXAMPLES_SHARE = 0.2  # the weight of all the built-in attacks, against that of all the labels
_FEW_LABELS = 5.0  # so many more are supposed in that weight
# The log-odds from which a field is an attack. The fewer labels were missed, the more it takes.
_THRESHOLD, _DOUBT, _MOST_DOUBT = 0.5, 12.0, 6.0
_TAIL, _DOUBT_OF_TAIL = 0.1, 30.0  # so small a share of the labels is oddities, not a new family
_HIDDEN_ATTACK = 1.0


def teach(
    starter: TextModel,
    guilty: LabelledFields,
    harmless: LabelledFields,
    examples: Sequence[Example],
    seed: int,
) -> TextModel:
    """Return the starter with what the `guilty` fields add to it: nothing, if it flags them all."""
    missed = guilty.labels[starter.judge(guilty.fields)[0] < 0]
    if not len(missed):
        return starter
    # The built-in attacks show what attacks have in common, so that a few labels go a long way.
    attacks = [example for example in examples if example.kind]
    attacks = random.Random(seed).sample(attacks, min(len(attacks), _MOST_EXAMPLES))
    general = as_written(attacks, starter.kinds.tolist())
    weight = _EXAMPLES_SHARE * (guilty.weights.sum() + _FEW_LABELS) / len(general)
    lots = np.random.default_rng(seed).permutation(len(harmless))
    known = (
        harmless[lots < _MOST_HARMLESS]
        + replace(general, weights=general.weights * weight)
        + guilty
    )
    nearest = np.bincount(missed).argmax()
    known = replace(known, labels=np.where(known.labels == HARMLESS, HARMLESS, nearest))
    is_tail = len(missed) < _TAIL * len(guilty)
    threshold = _THRESHOLD + min((_DOUBT_OF_TAIL if is_tail else _DOUBT) / len(missed), _MOST_DOUBT)
    learned = refit(starter, known, seed, threshold)
    # Traffic that is flagged although it was taught as harmless is the same attack, unlabelled.
    margins, _ = learned.judge(known.fields)
    known = known[(known.labels != HARMLESS) | (margins < _HIDDEN_ATTACK)]
    return starter.beside(refit(starter.beside(learned), known, seed, threshold))
