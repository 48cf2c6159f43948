"""CADE: classifier-adjusted density estimation.

Friedland, Gentzel and Jensen, "Classifier-Adjusted Density Estimation for Anomaly Detection and
One-Class Classification", SDM 2014. The formula itself is `log_odds.adjust_log_density`.
"""

from collections.abc import Callable
from numbers import Real
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, OutlierMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.utils import check_array, check_random_state
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from urlsift.featurizer.kernels.texts import Floats
from urlsift.models.estimators.densities import ChowLiuTree, Density, IndependentColumns
from urlsift.models.estimators.log_odds import adjust_log_density, smoothed_log_odds
from urlsift.models.estimators.marginals import Gaussian, Kernels, Marginal, Uniform
from urlsift.models.estimators.seeding import seeded_clone

ARTIFICIAL, REAL = 0, 1
"""The classifier's two classes."""

_MARGINALS: dict[str, Callable[[Floats], Marginal]] = {
    "kde": Kernels,
    "uniform": Uniform,
    "gaussian": Gaussian,
}
_MAX_ONE_HOT_COLUMNS = 64  # per categorical column; rarer categories share the last


class CADE(OutlierMixin, BaseEstimator):  # type: ignore[misc]
    """Estimates a joint density by letting a classifier correct a naive one.

    Artificial rows are drawn from the naive density, and the classifier learns to tell them
    from the real ones. Its odds measure how wrong the naive density is at each point.

    For one-class use, fit on normal rows and score new ones. For unsupervised use, fit on
    everything and score the same rows.

    Parameters
    ----------
    density : {"kde", "uniform", "gaussian", "bayes_net"} or density, default="kde"
        The initial density. The first three treat columns as independent; the Bayes net is a
        Chow-Liu tree. A density of your own is copied, and needs `fit(X)`, `score_samples(X)`
        in logs, and `sample(n_samples, random_state)`. It sees categories as integer codes,
        and an unseen one as -1.
    classifier : classifier with `predict_proba`, default=RandomForestClassifier
        It sees continuous columns unscaled, so put a scaler before kNN in a pipeline, and
        categorical columns one-hot encoded.
    categorical_features : array of column indices or bool mask, default=None
        These columns may hold strings or numbers.
    artificial_ratio : float, default=1.0
        Artificial rows drawn per real row.
    smoothing : float, default=0.001
        Added to both class probabilities, which bounds the adjustment to a factor of about
        1 / smoothing either way.
    contamination : float in (0, 0.5], default=0.01
        The share of the training rows that `predict` calls outliers.
    random_state : int, RandomState or None, default=None
        Seeds the artificial rows, and a classifier that has no seed of its own.

    Attributes
    ----------
    density_ : density
        The fitted initial density.
    classifier_ : classifier
        Class 0 is artificial and class 1 is real. With categorical columns, it is a pipeline
        that starts with their encoder.
    is_categorical_ : bool ndarray of shape (n_features,)
    offset_ : float
        The log density under which a row is an outlier.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.99], [0.99, 1]], 1000)
    >>> CADE(random_state=0).fit(X).predict([[1, 1], [1, -1]]).tolist()
    [1, -1]
    """

    _parameter_constraints: ClassVar[dict[str, list[object]]] = {
        "density": [
            StrOptions({*_MARGINALS, "bayes_net"}),
            HasMethods(["fit", "sample", "score_samples"]),
        ],
        "classifier": [HasMethods(["fit", "predict_proba"]), None],
        "categorical_features": ["array-like", None],
        "artificial_ratio": [Interval(Real, 0, None, closed="neither")],
        "smoothing": [Interval(Real, 0, 1, closed="neither")],
        "contamination": [Interval(Real, 0, 0.5, closed="right")],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        *,
        density: str | Density = "kde",
        classifier: BaseEstimator | None = None,
        categorical_features: ArrayLike | None = None,
        artificial_ratio: float = 1.0,
        smoothing: float = 0.001,
        contamination: float = 0.01,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.density = density
        self.classifier = classifier
        self.categorical_features = categorical_features
        self.artificial_ratio = artificial_ratio
        self.smoothing = smoothing
        self.contamination = contamination
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn the density of X, of shape (n_samples, n_features). y is ignored."""
        self._validate_params()
        real = self._encode(X, reset=True)

        self.density_ = self._new_density()
        self.density_.fit(real)
        n_artificial = max(1, round(self.artificial_ratio * len(real)))
        artificial = self.density_.sample(n_artificial, check_random_state(self.random_state))

        self._drawn_ratio = n_artificial / len(real)
        self.classifier_ = self._new_classifier().fit(
            np.vstack([artificial, real]), np.repeat([ARTIFICIAL, REAL], [n_artificial, len(real)])
        )
        self.offset_ = float(np.quantile(self._log_density(real), self.contamination))
        return self

    def score_samples(self, X: ArrayLike) -> Floats:
        """The log density of each row. Higher is more normal."""
        check_is_fitted(self)
        return self._log_density(self._encode(X, reset=False))

    def decision_function(self, X: ArrayLike) -> Floats:
        """The log density less `offset_`: negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> NDArray[np.intp]:
        """-1 for outliers and 1 for the others."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def score(self, X: ArrayLike, y: None = None) -> float:
        """The mean log density, which is what a grid search compares unless given a scorer."""
        return float(self.score_samples(X).mean())

    def _log_density(self, rows: Floats) -> Floats:
        chances = self.classifier_.predict_proba(rows)
        log_odds = smoothed_log_odds(chances[:, REAL], chances[:, ARTIFICIAL], self.smoothing)
        return adjust_log_density(self.density_.score_samples(rows), log_odds, self._drawn_ratio)

    def _encode(self, X: ArrayLike, *, reset: bool) -> Floats:
        """X as floats, with each category replaced by its code."""
        mixed = self.categorical_features is not None
        table = validate_data(self, X, dtype=object if mixed else np.float64, reset=reset)
        if reset:
            self.is_categorical_ = _column_mask(self.categorical_features, table.shape[1])
        if self.is_categorical_.any():
            categories = table[:, self.is_categorical_]
            if reset:
                encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
                self._encoder = encoder.fit(categories)
            table = table.copy()
            table[:, self.is_categorical_] = self._encoder.transform(categories)
        return np.asarray(check_array(table, dtype=np.float64))

    def _new_density(self) -> Density:
        if not isinstance(self.density, str):
            copy: Density = clone(self.density, safe=False)
            return copy
        if self.density == "bayes_net":
            return ChowLiuTree(self.is_categorical_)
        return IndependentColumns(_MARGINALS[self.density], self.is_categorical_)

    def _new_classifier(self) -> BaseEstimator:
        # With single-row leaves a forest memorises its training rows, anomalies included.
        default = RandomForestClassifier(min_samples_leaf=5)
        classifier = seeded_clone(self.classifier, self.random_state, default=default)
        if not self.is_categorical_.any():
            return classifier
        one_hot = OneHotEncoder(
            handle_unknown="ignore", max_categories=_MAX_ONE_HOT_COLUMNS, sparse_output=False
        )
        columns = ColumnTransformer(
            [("categories", one_hot, self.is_categorical_)], remainder="passthrough"
        )
        return make_pipeline(columns, classifier)


def _column_mask(columns: ArrayLike | None, n_features: int) -> NDArray[np.bool_]:
    mask = np.zeros(n_features, dtype=bool)
    if columns is not None and np.size(columns):
        try:
            mask[np.asarray(columns)] = True
        except IndexError:
            raise ValueError(
                f"categorical_features must be indices or a mask of X's {n_features} columns."
            ) from None
    return mask
