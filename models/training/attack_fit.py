"""Fitting the attack model with ADOA.

A label belongs to a field, but the model sees windows. So fitting goes in rounds: each takes the
windows that the last model found worst, and learns from those. An attack is represented by its
worst window, and any other field by every window that was its worst in some round.
"""

import tomllib
from dataclasses import dataclass, replace
from importlib import resources

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy import sparse, special
from sklearn.ensemble import IsolationForest

from urlsift.featurizer.hash_index import Hashes, build_index, find_all
from urlsift.featurizer.ngrams import STOP, window_features
from urlsift.featurizer.statistics import character_statistics
from urlsift.featurizer.texts import Floats, Integers, as_buffers
from urlsift.featurizer.tokens import hash_lexicon
from urlsift.models.adoa import ADOA
from urlsift.models.attack.model import AttackModel
from urlsift.models.attack.windows import KIND, PLAIN
from urlsift.models.training.labelled_fields import HARMLESS, UNLABELLED, LabelledFields
from urlsift.models.training.softmax import SoftmaxRegression

THETA = 0.1
FOLDS = 3
SUSPECT = 2.0
NORMAL_BELOW = 0.0
ALPHA = 0.5
SOFTMAX = {}
MIN_DF = 2


def blank_model(kinds: list[str]) -> AttackModel:
    """Return a model that knows the lexicon and nothing else."""
    lexicon = (resources.files("urlsift.models.attack") / "lexicon.toml").read_text("utf-8")
    words, classes = hash_lexicon({k: v.split() for k, v in tomllib.loads(lexicon).items()})
    weights = np.zeros((0, len(kinds)), np.float32)
    return AttackModel(np.array(kinds), words, classes, np.zeros(0, np.uint64), weights)


@dataclass(frozen=True)
class AttackFit:
    """A fitted model, and what ADOA made of the unlabelled fields."""

    model: AttackModel
    potential_anomalies: int
    reliable_normals: int


def fit_attack_model(
    guide: AttackModel, known: LabelledFields, rounds: int, seed: int
) -> AttackFit:
    margins, first_windows = blank_model(guide.kinds.tolist()).worst_windows(known.fields)
    known, first_windows = known[margins > PLAIN], first_windows[margins > PLAIN]
    isolation = _isolation(known, seed)
    is_attack = known.labels >= 0
    unlabelled = known.labels == UNLABELLED
    kept = np.column_stack([np.arange(len(known)), first_windows[:, :KIND]])[~is_attack]
    model, suspicion = guide, None
    for _ in range(rounds):
        margins, windows = model.worst_windows(known.fields)
        suspicion = margins if suspicion is None else suspicion
        worst = np.column_stack([np.arange(len(known)), windows[:, :KIND]])
        kept = np.unique(np.vstack([kept, worst[~is_attack]]), axis=0)
        rows = np.vstack([worst[is_attack], kept])
        owners = rows[:, 0]
        ngrams, X = _vectorize(model, known, owners, rows[:, 1:].copy())
        labels, weights = known.labels[owners], known.weights[owners]
        if unlabelled.any():
            suspicion = _out_of_fold(X, known, owners, suspicion < SUSPECT, seed)
        similarity = special.expit(suspicion / 2)
        beta = (
            np.mean(suspicion[owners][labels == UNLABELLED] < NORMAL_BELOW)
            if unlabelled.any()
            else 1
        )
        adoa = ADOA(
            theta=THETA,
            alpha=ALPHA,
            beta=float(beta),
            classifier=SoftmaxRegression(random_state=seed, **SOFTMAX),
            isolation=lambda X, y: isolation[owners],
            similarity=lambda X, y: similarity[owners],
            scale=False,
            balance_clusters=True,
        ).fit(X, labels >= 0, weights, clusters=labels, known_normal=labels == HARMLESS)
        model = replace(
            model,
            kinds=guide.kinds[adoa.cluster_names_],
            ngrams=ngrams,
            weights=adoa.classifier_.coef_,
        )

    def count(chosen):
        return len(np.unique(owners[chosen & (labels == UNLABELLED)]))

    return AttackFit(model, count(adoa.potential_anomalies_), count(adoa.reliable_normals_))


def _vectorize(
    model: AttackModel, known: LabelledFields, owners: Integers, windows: Integers
) -> tuple[Hashes, sparse.csr_matrix]:
    fields = known.fields[owners]
    bounds, hashes, values = window_features(fields.data, fields.table, windows, model.lexicon)
    ngrams, counts = np.unique(hashes, return_counts=True)
    ngrams = ngrams[counts >= MIN_DF]
    columns = find_all(build_index(ngrams), hashes)
    X = sparse.csr_matrix((values, columns, bounds), (len(owners), len(ngrams) + 1))
    return ngrams, X[:, 1:]


def _isolation(known: LabelledFields, seed: int) -> Floats:
    statistics = np.log1p(character_statistics(*as_buffers(known.texts)))
    forest = IsolationForest(n_estimators=30, random_state=seed).fit(statistics)
    return np.asarray(-forest.score_samples(statistics))


def _out_of_fold(X, known, owners, seems_normal, seed):
    labels = known.labels[owners]
    folds = np.where(labels == UNLABELLED, owners % FOLDS, -1)
    usable = (labels != UNLABELLED) | seems_normal[owners]
    classes = np.maximum(labels + 1, 0)
    weights = known.weights[owners]
    totals = np.bincount(classes, weights)
    weights = weights / totals[classes]
    suspicion = np.full(len(known), PLAIN)
    for fold in range(FOLDS):
        train = usable & (folds != fold)
        fitted = SoftmaxRegression(random_state=seed, **SOFTMAX).fit(
            X[train], classes[train], weights[train]
        )
        judged = (folds == fold) | (folds < 0)
        np.maximum.at(suspicion, owners[judged], fitted.margins(X[judged]))
    return suspicion
