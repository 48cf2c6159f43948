"""ADOA: anomaly detection with partially observed anomalies.

Zhang, Li, Zhou, Li and Zhou, WWW 2018 Companion, https://doi.org/10.1145/3184558.3186580.
Comments that start "Eq." give the paper's equation numbers. Equations 5 to 11, which need
no estimator, are in `adoa_equations`.
"""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler
from sklearn.utils import Tags
from sklearn.utils._param_validation import HasMethods, Interval
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import (
    _check_sample_weight,
    check_is_fitted,
    has_fit_parameter,
    validate_data,
)

from urlsift.featurizer.kernels.texts import Floats
from urlsift.models.estimators import adoa_equations as equations
from urlsift.models.estimators.adoa_equations import Indices, Mask, Matrix
from urlsift.models.estimators.log_odds import smoothed_log_odds
from urlsift.models.estimators.seeding import seeded_clone

Scorer = Callable[[Matrix, Indices], ArrayLike]

NORMAL = 0
"""The inner classifier's class for normal rows. Anomaly cluster i is class i + 1."""

UNSELECTED = -1
"""In `assignments_`, an unlabelled row that the inner classifier never saw."""

_FLOAT_TYPES = (np.float64, np.float32)
_SMOOTHING = 1e-300  # only keeps logarithms finite: small probabilities must keep their order


class ADOA(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Learns anomalies from a few observed ones and many unlabelled rows.

    Stage one clusters the observed anomalies, and scores each unlabelled row by how isolated it
    is and how similar to a cluster. High scorers join their nearest cluster, low scorers become
    reliable normals, and the rest are left out. Stage two fits a classifier with one class per
    cluster and one for normal rows, each row weighted by the confidence in its label.

    Parameters
    ----------
    n_clusters : int, default=5
        The paper's k, capped at the number of distinct observed anomalies.
    theta : float in [0, 1], default=0.75
        The share of isolation in the total score. The rest is similarity.
    alpha : float in [0, 1] or None, default=None
        Rows at or above this quantile of the observed anomalies' total scores are potential
        anomalies. None uses their mean, as the paper does.
    beta : float in [0, 1], default=0.8
        Rows at or below this quantile of the unlabelled rows' total scores, and under alpha,
        are reliable normals. The paper's absolute threshold does not carry between data sets.
    classifier : classifier that takes `sample_weight`, default=LogisticRegression(C=10)
    clusterer : clusterer with `fit_predict`, default=KMeans
        It is given `n_clusters` if it has that parameter. Rows it calls noise form one cluster.
    isolation, similarity : callable (X, y) -> one score in [0, 1] per row, default=None
        Replace the isolation forest, and the closeness to the nearest cluster centre. They get
        the scaled training rows, and y as 1 for observed anomalies and 0 for the others.
    scale : bool, default=True
        Min-max scale the columns first. Sparse input is divided by each column's largest
        magnitude instead, which is the same for counts. Without scaling, similarity underflows
        unless rows are already about a unit apart.
    balance_clusters : bool, default=False
        Give each cluster the same total weight, so that a big one cannot drown the others.
    random_state : int, RandomState or None, default=None
        Seeds the isolation forest, and a clusterer or classifier that has no seed of its own.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The label of unlabelled rows, then that of anomalies.
    scaler_ : MinMaxScaler, MaxAbsScaler or None
    cluster_names_ : ndarray of shape (k,)
        The sorted distinct values of `fit`'s `clusters`, or of the clusterer's labels.
    cluster_centers_ : ndarray of shape (k, n_features)
        In scaled units.
    isolation_scores_, similarity_scores_, total_scores_ : ndarray of shape (n_samples,)
    alpha_, beta_ : float
        The two thresholds, as total scores.
    potential_anomalies_, reliable_normals_ : bool ndarray of shape (n_samples,)
    assignments_ : ndarray of shape (n_samples,)
        Each row's class in stage two: 0 if normal, i + 1 if in `cluster_names_[i]`, -1 if left out.
    weights_ : ndarray of shape (n_samples,)
        Each row's weight in stage two, 0 if left out.
    classifier_ : classifier
        Fitted on the scaled rows. Its classes are 0 to k, as in `assignments_`.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = np.vstack([rng.normal(0, 1, (500, 2)), rng.normal(6, 0.5, (10, 2))])
    >>> y = np.repeat([0, 1], [500, 10])
    >>> ADOA(random_state=0).fit(X, y).predict([[0, 0], [6, 6]]).tolist()
    [0, 1]
    """

    _parameter_constraints: ClassVar[dict[str, list[object]]] = {
        "n_clusters": [Interval(Integral, 1, None, closed="left")],
        "theta": [Interval(Real, 0, 1, closed="both")],
        "alpha": [Interval(Real, 0, 1, closed="both"), None],
        "beta": [Interval(Real, 0, 1, closed="both")],
        "classifier": [
            HasMethods(["fit", "predict_proba"]),
            HasMethods(["fit", "decision_function"]),
            None,
        ],
        "clusterer": [HasMethods(["fit_predict"]), None],
        "isolation": [callable, None],
        "similarity": [callable, None],
        "scale": ["boolean"],
        "balance_clusters": ["boolean"],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        *,
        n_clusters: int = 5,
        theta: float = 0.75,
        alpha: float | None = None,
        beta: float = 0.8,
        classifier: BaseEstimator | None = None,
        clusterer: BaseEstimator | None = None,
        isolation: Scorer | None = None,
        similarity: Scorer | None = None,
        scale: bool = True,
        balance_clusters: bool = False,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.theta = theta
        self.alpha = alpha
        self.beta = beta
        self.classifier = classifier
        self.clusterer = clusterer
        self.isolation = isolation
        self.similarity = similarity
        self.scale = scale
        self.balance_clusters = balance_clusters
        self.random_state = random_state

    def fit(
        self,
        X: Matrix,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        clusters: ArrayLike | None = None,
        known_normal: ArrayLike | None = None,
    ) -> Self:
        """Run both stages.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_samples, n_features)
        y : array of shape (n_samples,)
            1 for an observed anomaly, 0 for an unlabelled row. Of any other two labels, the
            greater marks the anomalies.
        sample_weight : array of shape (n_samples,), optional
            Multiplies the paper's weights in stage two.
        clusters : array of shape (n_samples,), optional
            Each observed anomaly's cluster, in place of the clusterer. A potential anomaly that
            names one of those clusters joins it, and any other joins the nearest.
        known_normal : bool array of shape (n_samples,), optional
            Unlabelled rows that are normal, with weight 1, whatever they score.
        """
        self._validate_params()
        X, labels = validate_data(self, X, y, accept_sparse="csr", dtype=_FLOAT_TYPES)
        observed = self._find_observed(labels)
        given_weights = _check_sample_weight(sample_weight, X, ensure_non_negative=True)
        normal = _check_known_normal(known_normal, observed)

        scaler = MaxAbsScaler() if sparse.issparse(X) else MinMaxScaler()
        self.scaler_ = scaler.fit(X) if self.scale else None
        X = self._scaled(X)

        names = self._cluster(X, observed, clusters)
        membership = self._assign(X, names, observed | (clusters is not None))
        self._score_rows(X, observed)
        confidence = self._select(observed, normal)

        anomalous = observed | self.potential_anomalies_
        self.assignments_ = np.select(
            [anomalous, self.reliable_normals_], [membership + 1, NORMAL], UNSELECTED
        )
        self.weights_ = confidence * given_weights
        self._fit_classifier(X)
        return self

    def decision_function(self, X: Matrix) -> Floats:
        """How anomalous each row is. Above 0, it is predicted to be an anomaly.

        This is the log-odds of "any anomaly cluster" against "normal" if the classifier gives
        probabilities, and otherwise the best cluster's margin over the normal class.
        """
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=_FLOAT_TYPES, reset=False)
        return _anomaly_margin(self.classifier_, self._scaled(X))

    def predict(self, X: Matrix) -> NDArray[Any]:
        """The anomalies' label for rows that fall in the anomaly clusters, else the other label."""
        anomalous = self.decision_function(X) > 0
        return np.take(self.classes_, anomalous.astype(np.intp))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = True
        return tags

    def _find_observed(self, y: NDArray[Any]) -> Mask:
        target = type_of_target(y, input_name="y", raise_unknown=True)
        if target != "binary":
            raise ValueError(
                f"Only binary classification is supported, but y is {target}: "
                "use 1 for observed anomalies and 0 for unlabelled rows."
            )
        self.classes_ = np.unique(y)
        if len(self.classes_) == 1:
            raise ValueError("ADOA needs observed anomalies and unlabelled rows; y has one class.")
        return np.asarray(y == self.classes_[1])

    def _scaled(self, X: Matrix) -> Matrix:
        if isinstance(self.scaler_, MinMaxScaler) and sparse.issparse(X):
            X = X.toarray()
        return X if self.scaler_ is None else self.scaler_.transform(X)

    def _cluster(self, X: Matrix, observed: Mask, clusters: ArrayLike | None) -> NDArray[Any]:
        """Set the clusters' names and centres, and return the cluster that each row names."""
        anomalies = X[observed]
        if clusters is None:
            labels = self._run_clusterer(anomalies)
            names = np.zeros(len(observed), labels.dtype)
            names[observed] = labels
        else:
            names = _one_per_row(clusters, len(observed), "clusters")
        self.cluster_names_, membership = np.unique(names[observed], return_inverse=True)
        self.cluster_centers_ = equations.cluster_centers(anomalies, membership)
        return names

    def _assign(self, X: Matrix, names: NDArray[Any], has_name: Mask) -> Indices:
        """Return the cluster that each row would join: the one it names, or else the nearest."""
        named = has_name & np.isin(names, self.cluster_names_)
        membership = np.zeros(len(names), np.intp)
        membership[named] = np.searchsorted(self.cluster_names_, names[named])
        if not named.all():
            membership[~named], _ = equations.nearest_centers(X[~named], self.cluster_centers_)
        return membership

    def _run_clusterer(self, anomalies: Matrix) -> NDArray[Any]:
        distinct = equations.count_distinct_rows(anomalies, limit=max(self.n_clusters, 2))
        if distinct == 1:
            return np.zeros(anomalies.shape[0], dtype=np.intp)
        # Eq. 1 and 2: k-means minimises the squared Euclidean distance to the centres.
        clusterer = seeded_clone(self.clusterer, self.random_state, default=KMeans(n_init=3))
        if "n_clusters" in clusterer.get_params(deep=False):
            clusterer.set_params(n_clusters=min(self.n_clusters, distinct))
        return np.asarray(clusterer.fit_predict(anomalies))

    def _score_rows(self, X: Matrix, observed: Mask) -> None:
        if self.isolation is None:
            # Eq. 3 and 4: scikit-learn's score is the opposite of 2 ** (-E(h(x)) / c(n)).
            forest = IsolationForest(random_state=self.random_state).fit(X)
            self.isolation_scores_ = -forest.score_samples(X)
        else:
            self.isolation_scores_ = _run_scorer(self.isolation, X, observed, "isolation")
        if self.similarity is None:
            _, self.similarity_scores_ = equations.nearest_centers(X, self.cluster_centers_)
        else:
            self.similarity_scores_ = _run_scorer(self.similarity, X, observed, "similarity")
        self.total_scores_ = equations.total_scores(
            self.isolation_scores_, self.similarity_scores_, self.theta
        )

    def _select(self, observed: Mask, known_normal: Mask) -> Floats:
        """Choose among the unlabelled rows, and return the confidence in each row's label."""
        undecided = ~observed & ~known_normal
        scores = self.total_scores_
        self.alpha_ = equations.alpha_threshold(scores[observed], self.alpha)
        self.beta_ = float(
            np.quantile(scores[undecided if undecided.any() else ~observed], self.beta)
        )
        potential, reliable = equations.select(scores, undecided, self.alpha_, self.beta_)
        self.potential_anomalies_ = potential
        self.reliable_normals_ = reliable | known_normal

        as_anomaly, as_normal = equations.confidence(scores, unlabelled=~observed)
        return np.select([~undecided, potential, reliable], [1.0, as_anomaly, as_normal], 0.0)

    def _fit_classifier(self, X: Matrix) -> None:
        selected = self.assignments_ != UNSELECTED
        classes = self.assignments_[selected]
        totals = np.bincount(classes, self.weights_[selected])
        if not totals.all():
            raise ValueError("sample_weight is zero for a whole class: the normals or a cluster.")
        if self.balance_clusters:
            factors = (
                np.append(totals[NORMAL], np.full(len(totals) - 1, totals[1:].mean())) / totals
            )
            self.weights_[selected] *= factors[classes]

        default = LogisticRegression(C=10, max_iter=1000)
        classifier = seeded_clone(self.classifier, self.random_state, default=default)
        if not has_fit_parameter(classifier, "sample_weight"):
            raise ValueError(f"{type(classifier).__name__} does not take sample_weight in fit.")
        if hasattr(classifier, "decision_function_shape"):
            # A kernel SVM's default output is a count of votes, which ranks poorly.
            classifier.set_params(decision_function_shape="ovo")
        # Eq. 12: the weighted, regularised loss over k + 1 classes.
        self.classifier_ = classifier.fit(
            X[selected], classes, sample_weight=self.weights_[selected]
        )


def _anomaly_margin(classifier: BaseEstimator, X: Matrix) -> Floats:
    if hasattr(classifier, "predict_proba"):
        chances = classifier.predict_proba(X).astype(np.float64)
        return smoothed_log_odds(chances[:, 1:].sum(axis=1), chances[:, NORMAL], _SMOOTHING)
    margins = classifier.decision_function(X)
    if margins.ndim == 2 and hasattr(classifier, "decision_function_shape"):
        # The first k pairs set the normal class, on the positive side, against each cluster.
        margins = -margins[:, : len(classifier.classes_) - 1].min(axis=1)
    elif margins.ndim == 2:
        margins = margins[:, 1:].max(axis=1) - margins[:, NORMAL]
    return np.asarray(margins, dtype=np.float64)


def _one_per_row(values: ArrayLike, n_rows: int, name: str) -> NDArray[Any]:
    array = np.asarray(values)
    if array.shape != (n_rows,):
        raise ValueError(f"{name} must give one value per row, {n_rows}, not shape {array.shape}.")
    return array


def _check_known_normal(known_normal: ArrayLike | None, observed: Mask) -> Mask:
    if known_normal is None:
        return np.zeros_like(observed)
    normal = _one_per_row(known_normal, len(observed), "known_normal").astype(bool)
    if (normal & observed).any():
        raise ValueError("known_normal marks a row that y calls an observed anomaly.")
    return normal


def _run_scorer(scorer: Scorer, X: Matrix, observed: Mask, name: str) -> Floats:
    scores = _one_per_row(scorer(X, observed.astype(np.intp)), len(observed), name)
    if not ((scores >= 0) & (scores <= 1)).all():
        raise ValueError(f"{name} must return scores between 0 and 1.")
    return scores.astype(np.float64)
