"""Fitting the attack model with ADOA.

A label belongs to a field, but the model sees windows. So fitting goes in rounds, and each round
learns from the windows that the model before it found worst. An attack is represented by its worst
window alone, and any other field also by its first window.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse, special
from sklearn.ensemble import IsolationForest

from urlsift.featurizer.features.ngrams import STOP, window_features
from urlsift.featurizer.features.statistics import character_statistics
from urlsift.featurizer.kernels.hash_index import Hashes, build_index, find_all
from urlsift.featurizer.kernels.texts import Floats, Integers, as_buffers
from urlsift.models.estimators.adoa import ADOA
from urlsift.models.text.fitting.labelled_fields import HARMLESS, UNLABELLED, LabelledFields
from urlsift.models.text.fitting.softmax import SoftmaxRegression
from urlsift.models.text.model import TextModel
from urlsift.models.text.windows import KIND, PLAIN

_THETA = 0.1  # odd but harmless fields are easy to isolate, and are the negatives that matter most
_ALPHA = 0.5  # a potential anomaly must outscore half of the known attacks
_THRESHOLD = 1.0  # log-odds from which a field is an attack; the intercepts absorb it
_SMALLEST_WEIGHT = 0.2  # lighter n-grams are dropped, which lets the rest fit the processor's cache
_MISSED_PER_CAUGHT = 0.03
_ISOLATION_TREES = 20


@dataclass(frozen=True)
class AttackFit:
    """A fitted model, and how many of the unlabelled fields ADOA put on each side."""

    model: TextModel
    potential_anomalies: int
    reliable_normals: int


def refit(previous: TextModel, known: LabelledFields, seed: int) -> AttackFit:
    """Run one round, with the kinds of attack as ADOA's clusters.

    ADOA's similarity is the previous model's margin.
    """
    margins, worst = previous.worst_windows(known.fields)
    owners, windows = _windows(previous, known, margins, worst)
    ngrams, X = _vectorize(previous, known, owners, windows)
    labels, margins = known.labels[owners], margins[owners]
    kinds = np.where(labels >= 0, labels, worst[owners, KIND])
    unlabelled = labels == UNLABELLED
    adoa = ADOA(
        theta=_THETA,
        alpha=_ALPHA,
        beta=_share_of_normals(margins[unlabelled]),
        classifier=SoftmaxRegression(seed),
        isolation=lambda X, y: _isolation(known, seed)[owners],
        similarity=lambda X, y: special.expit(margins / 2),
        scale=False,
        balance_clusters=True,
    ).fit(X, labels >= 0, known.weights[owners], clusters=kinds, known_normal=labels == HARMLESS)
    weights = adoa.classifier_.coef_
    weights[np.unique(X.indices[X.indptr[:-1]])] -= _THRESHOLD
    # The commonest n-grams come first, so that scoring finds their weights close together.
    by_use = np.argsort(-np.bincount(X.indices, minlength=len(ngrams)), kind="stable")
    matters = by_use[np.abs(weights[by_use]).max(axis=1) > _SMALLEST_WEIGHT]
    ngrams, weights = ngrams[matters], weights[matters].astype(np.float16)
    return AttackFit(
        replace(
            previous, kinds=previous.kinds[adoa.cluster_names_], ngrams=ngrams, weights=weights
        ),
        len(np.unique(owners[adoa.potential_anomalies_])),
        len(np.unique(owners[adoa.reliable_normals_ & unlabelled])),
    )


def _share_of_normals(margins: Floats) -> float:
    """Return ADOA's beta: the share of unlabelled windows that pass, less the likely misses.

    Under a flood the misses are many, and must not be learned as normal.
    """
    caught = np.count_nonzero(margins >= 0) / max(len(margins), 1)
    return float(max(1 - caught * (1 + _MISSED_PER_CAUGHT), 0))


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
    X = sparse.csr_matrix((values, places, bounds), (len(owners), len(ngrams) + 1))
    return ngrams, X[:, 1:]


def _isolation(known: LabelledFields, seed: int) -> Floats:
    statistics = np.log1p(character_statistics(*as_buffers(known.texts)))
    forest = IsolationForest(n_estimators=_ISOLATION_TREES, random_state=seed).fit(statistics)
    return np.asarray(-forest.score_samples(statistics))
