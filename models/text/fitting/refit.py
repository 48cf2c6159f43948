"""Fitting the text model to labelled fields.

A label belongs to a field, but the model sees windows. So fitting goes in rounds, and each round
learns from the windows that the model before it found worst. An attack is represented by its worst
window alone, and any other field also by its first window.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from urlsift.featurizer.features.ngrams import STOP, window_features
from urlsift.featurizer.kernels.hash_index import Hashes, build_index, find_all
from urlsift.featurizer.kernels.texts import Floats, Integers
from urlsift.models.text.fitting.labelled_fields import HARMLESS, LabelledFields
from urlsift.models.text.fitting.softmax import fit_softmax
from urlsift.models.text.model import TextModel
from urlsift.models.text.windows import PLAIN

_THRESHOLD = 1.0  # log-odds from which a field is an attack; the intercepts absorb it
_SMALLEST_WEIGHT = 0.2  # lighter n-grams are dropped, which lets the rest fit the processor's cache


def refit(
    previous: TextModel, known: LabelledFields, seed: int, threshold: float = _THRESHOLD
) -> TextModel:
    """Run one round. The new model has those of the kinds that `known` has examples of."""
    margins, worst = previous.worst_windows(known.fields)
    owners, windows = _windows(previous, known, margins, worst)
    ngrams, X = _vectorize(previous, known, owners, windows)
    kinds, classes = np.unique(np.append(HARMLESS, known.labels[owners]), return_inverse=True)
    weights = fit_softmax(X, classes[1:], known.weights[owners], seed)
    weights[np.unique(X.indices[X.indptr[:-1]])] -= threshold
    # The commonest n-grams come first, so that scoring finds their weights close together.
    by_use = np.argsort(-np.bincount(X.indices, minlength=len(ngrams)), kind="stable")
    matters = by_use[np.abs(weights[by_use]).max(axis=1) > _SMALLEST_WEIGHT]
    ngrams, weights = ngrams[matters], weights[matters].astype(np.float16)
    return replace(previous, kinds=previous.kinds[kinds[1:]], ngrams=ngrams, weights=weights)


def _windows(
    model: TextModel, known: LabelledFields, margins: Floats, worst: Integers
) -> tuple[Integers, Integers]:
    """Return the windows to learn from, and the field that each belongs to."""
    _, first = model.blank().worst_windows(known.fields)
    differs = (first != worst)[:, : STOP + 1].any(axis=1)
    has_worst, has_first = margins > PLAIN, (known.labels < 0) & differs
    owners = np.concatenate([np.flatnonzero(has_worst), np.flatnonzero(has_first)])
    return owners, np.vstack([worst[has_worst], first[has_first]])


def _vectorize(
    model: TextModel, known: LabelledFields, owners: Integers, windows: Integers
) -> tuple[Hashes, sparse.csr_matrix]:
    """Return the n-grams that are used more than once, and the windows as rows over them."""
    fields = known.fields[owners]
    bounds, hashes, values = window_features(fields.data, fields.table, windows, model.lexicon)
    ngrams, counts = np.unique(hashes, return_counts=True)
    ngrams = np.union1d(ngrams[counts > 1], hashes[bounds[:-1]])
    places = find_all(build_index(ngrams), hashes)
    del hashes  # the largest array of a training
    X = sparse.csr_matrix((values, places, bounds), (len(owners), len(ngrams) + 1))
    return ngrams, X[:, 1:]
