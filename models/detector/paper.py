"""The paper's URL model, as arrays: logistic regression on key-group statistics."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from urlsift.featurizer.features.key_groups import group_statistics
from urlsift.featurizer.features.statistics import STATISTICS
from urlsift.featurizer.kernels.texts import Bytes, Floats, Integers, from_buffers


@dataclass(frozen=True, eq=False)
class PaperModel:
    """Scores whole URLs. A margin above 0 means an attack."""

    key_offsets: Integers
    key_bytes: Bytes
    weights: Floats  # shape (groups, statistics, clusters), against the normal class, unscaled
    intercepts: Floats

    def __post_init__(self) -> None:
        # Arrow does not check offsets, and these arrays may come from a file.
        if self.weights.shape[1:] != (len(STATISTICS), len(self.intercepts)):
            raise ValueError("the paper model's weights do not match its clusters")
        if not 0 < len(self.key_offsets) <= len(self.weights) or self.key_offsets.ndim != 1:
            raise ValueError("the paper model's keys do not match its weights")
        if (np.diff(self.key_offsets, prepend=0, append=len(self.key_bytes)) < 0).any():
            raise ValueError("the paper model's keys are out of bounds")

    def margins(self, urls: pa.BinaryArray) -> Floats:
        """Return the log-odds of any anomaly cluster against the normal class."""
        keys = from_buffers(self.key_offsets, self.key_bytes).to_pylist()
        rows, groups, statistics = group_statistics(urls, keys, len(self.weights) - 1)
        logits = np.tile(self.intercepts, (len(urls), 1))
        np.add.at(logits, rows, np.einsum("fs,fsc->fc", statistics, self.weights[groups]))
        return np.asarray(np.logaddexp.reduce(logits, axis=1))
