"""The built-in examples as fields: as written, and as an attacker would place them."""

import random
from collections.abc import Sequence

from urlsift.featurizer.parsing.fields import PATH, VALUE
from urlsift.models.examples import Example
from urlsift.models.text.fitting.labelled_fields import HARMLESS, LabelledFields

_LONGEST_HOST = 120  # bytes of a harmless value that an attack is put into
_PADDING = (5, 20)  # words on each side


def as_written(examples: Sequence[Example], kinds: list[str]) -> LabelledFields:
    """Return one field for each example."""
    return LabelledFields.of(
        [example.text for example in examples],
        [PATH if example.part == "path" else VALUE for example in examples],
        [HARMLESS if example.kind is None else kinds.index(example.kind) for example in examples],
    )


def as_placed(examples: Sequence[Example], kinds: list[str], seed: int) -> LabelledFields:
    """Return each attack once more: after or between harmless values, in prose, or in a path.

    Harmless values are joined in the same ways, or the joining itself would look like an attack.
    """
    chance = random.Random(seed)
    harmless = [example for example in examples if example.kind is None]
    paths = [example.text for example in harmless if example.part == "path"] or [b"/"]
    values = [e.text[:_LONGEST_HOST] for e in harmless if e.part == "value"] or [b"1"]
    words = [word for value in values for word in value.split() if word.isalpha()] or [b"a"]
    texts, parts, labels = [], [], []
    for example in examples:
        if example.part != "value":
            continue
        way = chance.random()
        if way < 0.25:
            folder = chance.choice(paths).rpartition(b"/")[0]
            text, part = folder + b"/" + example.text, PATH
        elif way < 0.6 and example.kind is not None:
            text, part = chance.choice(values) + example.text, VALUE
        elif way > 0.85:
            before, after = (chance.choices(words, k=chance.randint(*_PADDING)) for _ in range(2))
            text, part = b" ".join([*before, example.text, *after]), VALUE
        else:
            text = b" ".join([chance.choice(values), example.text, chance.choice(values)])
            part = VALUE
        texts.append(text)
        parts.append(part)
        labels.append(HARMLESS if example.kind is None else kinds.index(example.kind))
    return LabelledFields.of(texts, parts, labels, 0.5)
