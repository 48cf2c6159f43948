"""The paper's URL features as a scikit-learn transformer."""

from numbers import Integral
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from urlsift.featurizer.features.key_groups import group_statistics, top_keys
from urlsift.featurizer.features.statistics import STATISTICS
from urlsift.featurizer.kernels.texts import Texts, as_binary


class KeyGroupFeaturizer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Describes a URL by `(n_keys + 1) * 8` counts, as in section 5 of the ADOA paper.

    Each of the keys that malicious URLs use most has a group, and the values of all other keys
    are joined into a last one. A group gives the counts of all characters, letters, digits and
    punctuation in its value, and then the counts of distinct ones. Values are not decoded.

    Parameters
    ----------
    n_keys : int, default=99
        The paper's N. If the malicious URLs have fewer keys, the spare groups stay empty.

    Attributes
    ----------
    keys_ : list of bytes
        The keys that have a group, in the order of their columns.

    Examples
    --------
    >>> featurizer = KeyGroupFeaturizer(n_keys=1).fit(["/item?id=1'--"])
    >>> featurizer.transform(["/item?id=77&sort=up"]).toarray().astype(int).tolist()
    [[2, 0, 2, 0, 1, 0, 1, 0, 2, 2, 0, 0, 2, 2, 0, 0]]
    """

    _parameter_constraints: ClassVar[dict[str, list[object]]] = {
        "n_keys": [Interval(Integral, 0, None, closed="left")]
    }

    def __init__(self, n_keys: int = 99) -> None:
        self.n_keys = n_keys

    def fit(self, X: Texts, y: ArrayLike | None = None) -> Self:
        """Choose the keys from the URLs whose `y` is 1, or from all of `X` if there is no `y`."""
        self._validate_params()
        urls = as_binary(X)
        self.keys_ = top_keys(urls if y is None else urls.filter(np.asarray(y) == 1), self.n_keys)
        return self

    def transform(self, X: Texts) -> sparse.csr_matrix:
        """Return a float32 matrix of shape (n_urls, (n_keys + 1) * 8)."""
        check_is_fitted(self)
        urls, width = as_binary(X), len(STATISTICS)
        rows, groups, statistics = group_statistics(urls, self.keys_, self.n_keys)
        blocks = statistics.astype(np.float32)[:, np.newaxis, :]
        bounds = np.searchsorted(rows, np.arange(len(urls) + 1))
        shape = (len(urls), (self.n_keys + 1) * width)
        matrix = sparse.bsr_matrix((blocks, groups, bounds), shape, blocksize=(1, width)).tocsr()
        matrix.eliminate_zeros()
        return matrix

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Return a name for each column, such as `id:digits`."""
        check_is_fitted(self)
        groups = [key.decode(errors="backslashreplace") for key in self.keys_]
        groups += [f"(unused {group})" for group in range(len(groups), self.n_keys)] + ["(other)"]
        return np.array([f"{group}:{name}" for group in groups for name in STATISTICS], object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags
