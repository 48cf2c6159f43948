"""Fitting the paper's URL model, as published."""

import numpy as np
import pyarrow as pa
from sklearn.preprocessing import MaxAbsScaler

from urlsift.featurizer.features.key_group_featurizer import KeyGroupFeaturizer
from urlsift.featurizer.features.statistics import STATISTICS
from urlsift.featurizer.kernels.texts import as_buffers
from urlsift.featurizer.secrets import mask_secrets
from urlsift.models.detector.paper import PaperModel
from urlsift.models.errors import ModelError
from urlsift.models.estimators.adoa import ADOA


def fit_paper_model(
    unlabelled: pa.BinaryArray, attacks: pa.BinaryArray, seed: int
) -> tuple[PaperModel, dict[str, object]]:
    """Run ADOA with logistic regression on the 800 key-group features of whole URLs.

    Return the model, and what ADOA selected.
    """
    if len(attacks) == 0 or len(unlabelled) == 0:
        raise ModelError("the paper preset needs both served traffic and known attacks")
    featurizer = KeyGroupFeaturizer().fit(mask_secrets(attacks))
    X = featurizer.transform(pa.concat_arrays([attacks, unlabelled]))
    y = np.repeat([1, 0], [len(attacks), len(unlabelled)])
    scaler = MaxAbsScaler().fit(X)  # min-max scaling, for counts
    adoa = ADOA(scale=False, random_state=seed).fit(scaler.transform(X), y)

    weights, intercepts = adoa.classifier_.coef_, adoa.classifier_.intercept_
    if len(intercepts) > 1:  # with one cluster, scikit-learn already gives the difference
        weights, intercepts = weights[1:] - weights[0], intercepts[1:] - intercepts[0]
    weights = (weights / scaler.scale_).T.reshape(-1, len(STATISTICS), len(intercepts))
    counts = {
        "labels_used": len(attacks),
        "clusters": [f"cluster {name + 1}" for name in adoa.cluster_names_],
        "potential_anomalies": int(adoa.potential_anomalies_.sum()),
        "reliable_normals": int(adoa.reliable_normals_.sum()),
    }
    return PaperModel(*as_buffers(featurizer.keys_), weights, intercepts), counts
