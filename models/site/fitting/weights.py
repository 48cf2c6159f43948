"""Weighing the features of the key groups: ADOA with logistic regression.

Observed anomalies are the known attacks, and examples planted in the site's own groups. Planted
slips are known normals, and the traffic is unlabelled. The first column is the text model's margin.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self
from urllib.parse import quote_from_bytes

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import IsolationForest

from urlsift.featurizer.features.group_ids import TEXT
from urlsift.featurizer.features.shapes import shapes_of
from urlsift.featurizer.kernels.hashing import combine
from urlsift.featurizer.kernels.texts import Floats, Integers
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.featurizer.parsing.fields import VALUE
from urlsift.models.estimators.adoa import ADOA
from urlsift.models.examples import Example
from urlsift.models.site.fitting import planting
from urlsift.models.site.fitting.sent import Sent, votes
from urlsift.models.site.groups import NUMBERS, TEXTS, WORDS, KeyGroups
from urlsift.models.site.model import suspects_among
from urlsift.models.text.model import TextModel

_ATTACK, _HARMLESS, _UNLABELLED = range(3)
_PLANTED = 2_000  # texts of each sort
_MOST_UNLABELLED = 12_000
# The total weight of each sort of row. It is fixed, so that a margin means the same on every site.
_SHARES = {
    "attacks": 1.0, "pieces": 0.5, "questions": 0.4, "known": 0.05,
    "slips": 4.0, "harmless": 0.7, "traffic": 10.0,
}  # fmt: skip
_UNFAMILIAR = 8.0  # an attack that the text model was not taught has a margin up to this much lower
_THETA = 0.2  # odd but harmless values are easy to isolate, and are the negatives that matter most
_ALPHA = 0.75  # a potential anomaly must outscore this share of the observed ones
_MISSED_PER_CAUGHT = 0.1
_ISOLATION_TREES = 16
_RIDGE = 0.002
_NEWTON_STEPS = 25


@dataclass(frozen=True)
class WeightsFit:
    """The weights, and how many of the traffic's values ADOA put on each side."""

    weights: Floats
    potential_anomalies: int
    reliable_normals: int


class _Rows(NamedTuple):
    X: Floats
    labels: Integers
    weights: Floats


def fit_weights(
    text: TextModel,
    groups: KeyGroups,
    traffic: Sent,
    known: Sent,
    examples: Sequence[Example],
    seed: int,
) -> WeightsFit:
    """Fit the weights of a site that has at least one key group."""
    sorts = [
        *_planted_rows(text, groups, examples, seed),
        _sent_rows(groups, known, _ATTACK, _SHARES["known"]),
        _sent_rows(groups, traffic, _UNLABELLED, _SHARES["traffic"]),
    ]
    X, labels, weights = map(np.concatenate, zip(*sorts, strict=True))
    unlabelled = labels == _UNLABELLED
    # ADOA's similarity is how much a row resembles the anomalies, going by the labelled rows alone.
    labelled = (X[~unlabelled], labels[~unlabelled] == _ATTACK, weights[~unlabelled])
    resemblance = X[:, 0] + X[:, 1:] @ OffsetLogisticRegression().fit(*labelled).coef_
    adoa = ADOA(
        theta=_THETA,
        alpha=_ALPHA,
        beta=_share_of_normals(resemblance[unlabelled]),
        classifier=OffsetLogisticRegression(),
        isolation=lambda X, y: _isolation(X[:, 1:], X[labels != _ATTACK, 1:], seed),
        similarity=lambda X, y: special.expit(resemblance / 2),
        scale=False,
    ).fit(X, labels == _ATTACK, weights, clusters=labels * 0, known_normal=labels == _HARMLESS)
    return WeightsFit(
        adoa.classifier_.coef_,
        int(adoa.potential_anomalies_.sum()),
        int(adoa.reliable_normals_[unlabelled].sum()),
    )


class OffsetLogisticRegression(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Logistic regression whose first column has the weight 1, and that has no intercept.

    So it learns only how far the other columns move the first, and by default they do not.
    """

    def fit(self, X: Floats, y: Integers, sample_weight: Floats) -> Self:
        """Fit `coef_`, the weights of the other columns, by damped Newton steps."""
        self.classes_, self.coef_ = np.arange(2), np.zeros(X.shape[1] - 1)
        features, ridge = X[:, 1:], _RIDGE * np.eye(len(self.coef_))
        for _ in range(_NEWTON_STEPS):
            chances = self.predict_proba(X)[:, 1]
            gradient = features.T @ (sample_weight * (chances - y)) + ridge @ self.coef_
            curvature = (features.T * (sample_weight * chances * (1 - chances))) @ features
            step = np.linalg.solve(curvature + ridge, gradient)
            self.coef_ -= step / max(np.abs(step).max(), 1)
            if np.abs(step).max() < 1e-3:
                break
        return self

    def predict_proba(self, X: Floats) -> Floats:
        """Return the probability of each class."""
        logits = X[:, 0] + X[:, 1:] @ self.coef_
        return np.asarray(special.expit(np.column_stack([-logits, logits])))


def _planted_rows(
    text: TextModel, groups: KeyGroups, examples: Sequence[Example], seed: int
) -> list[_Rows]:
    chance, dice = random.Random(seed), np.random.default_rng(seed)
    values = [example for example in examples if example.part == "value"]
    attacks = chance.choices([e.text for e in values if e.kind] or [b""], k=3 * _PLANTED)
    harmless = chance.choices([e.text for e in values if not e.kind] or [b""], k=_PLANTED)

    def plant(sort: str, texts: list[bytes], label: int, takes: tuple[int, ...]) -> _Rows:
        beds = np.flatnonzero(np.isin(groups.takes, takes))
        texts = texts if len(beds) else []
        fields = FieldSet.of_texts([quote_from_bytes(text) for text in texts], VALUE)
        margins, _ = text.worst_windows(fields)
        chosen = suspects_among(fields, margins)
        # Each sort of group gets as many, so that a site's few strict groups are learned too.
        odds = groups.trust[beds] / np.bincount(groups.takes)[groups.takes[beds]]
        places = dice.choice(beds, len(chosen), p=odds / odds.sum()) if len(chosen) else chosen
        if sort == "attacks":
            margins -= dice.uniform(0, _UNFAMILIAR, len(margins))
        X = np.column_stack([margins[chosen], groups.features(places, shapes_of(fields, chosen))])
        share = _SHARES[sort] * len(np.unique(groups.takes[beds])) / len(takes)
        return _Rows(X, np.full(len(X), label), np.full(len(X), share / max(len(texts), 1)))

    anywhere = (NUMBERS, WORDS, TEXTS)
    return [
        plant("attacks", attacks[:_PLANTED], _ATTACK, anywhere),
        plant("pieces", planting.pieces(attacks, chance), _ATTACK, (NUMBERS,)),
        plant("questions", planting.questions(_PLANTED // 10, chance), _ATTACK, (NUMBERS,)),
        plant("slips", planting.slips(_PLANTED, chance), _HARMLESS, anywhere),
        plant("harmless", harmless, _HARMLESS, anywhere),
    ]


def _sent_rows(groups: KeyGroups, sent: Sent, label: int, share: float) -> _Rows:
    """Return each distinct text once for each client, who has one vote in each group."""
    sent = sent[suspects_among(sent.fields, sent.margins)]
    sent = sent[groups.find(sent.ids) >= 0]
    ranks = combine(sent.ids[:, TEXT], sent.clients)
    sent = sent[np.unique(ranks, return_index=True)[1][:_MOST_UNLABELLED]]
    places = groups.find(sent.ids)
    X = np.column_stack([sent.margins, groups.features(places, sent.shapes)])
    weights = votes(places, sent.clients)
    # A handful of rows says little, and gets little of the share.
    return _Rows(X, np.full(len(X), label), weights * share / (weights.sum() + _PLANTED / 10))


def _share_of_normals(margins: Floats) -> float:
    """Return ADOA's beta: the share of the traffic that passes, less the likely misses.

    Under a flood the misses are many, and must not be learned as normal.
    """
    caught = np.count_nonzero(margins >= 0) / max(len(margins), 1)
    return float(max(1 - caught * (1 + _MISSED_PER_CAUGHT), 0))


def _isolation(features: Floats, ordinary: Floats, seed: int) -> Floats:
    forest = IsolationForest(n_estimators=_ISOLATION_TREES, random_state=seed).fit(ordinary)
    return np.asarray(-forest.score_samples(features))
