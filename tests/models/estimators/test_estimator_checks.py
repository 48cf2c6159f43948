"""ADOA and CADE behave as scikit-learn expects of any estimator."""

import doctest

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from urlsift.models.estimators import adoa, cade
from urlsift.models.estimators.adoa import ADOA
from urlsift.models.estimators.cade import CADE

SMALL_FOREST = RandomForestClassifier(10)
WEIGHTS_ARE_NOT_REPEATS = (
    "Weights act on stage two only. Repeated rows would also move stage one's random isolation "
    "forest, clusters and quantiles."
)


def exemptions(estimator):
    if not isinstance(estimator, ADOA):
        return {}
    return {
        "check_sample_weight_equivalence_on_dense_data": WEIGHTS_ARE_NOT_REPEATS,
        "check_sample_weight_equivalence_on_sparse_data": WEIGHTS_ARE_NOT_REPEATS,
    }


@parametrize_with_checks(
    [ADOA(), CADE(classifier=SMALL_FOREST), CADE(density="bayes_net", classifier=SMALL_FOREST)],
    expected_failed_checks=exemptions,
    xfail_strict=True,
)
def test_scikit_learn_check_passes(estimator, check):
    check(estimator)


@pytest.mark.parametrize("module", [adoa, cade])
def test_the_docstring_example_runs_as_printed(module):
    failed, attempted = doctest.testmod(module)
    assert attempted > 0
    assert failed == 0


def test_a_grid_search_tunes_adoa_and_its_classifier_inside_a_pipeline():
    # Anomalies on both sides of the normal rows: one linear boundary cannot enclose them.
    X, blob = make_blobs([300, 15, 15], centers=[[0, 0], [-8, 0], [8, 0]], random_state=0)
    pipeline = make_pipeline(
        StandardScaler(), ADOA(classifier=LogisticRegression(), random_state=0)
    )
    grid = {"adoa__n_clusters": [1, 2], "adoa__classifier__C": [10, 100]}

    search = GridSearchCV(pipeline, grid, scoring="roc_auc", cv=2).fit(X, blob > 0)

    assert search.best_params_["adoa__n_clusters"] == 2
    assert search.best_score_ > 0.99


def test_a_grid_search_picks_the_density_with_the_best_likelihood():
    X, _ = make_blobs(600, centers=[[-9, -9], [0, 0], [9, 9]], random_state=0)
    pipeline = make_pipeline(
        StandardScaler(), CADE(classifier=LogisticRegression(), random_state=0)
    )
    grid = {"cade__density": ["uniform", "gaussian", "bayes_net"]}

    assert GridSearchCV(pipeline, grid, cv=2).fit(X).best_params_ == {"cade__density": "bayes_net"}


@pytest.mark.parametrize("kind", [ADOA, CADE])
def test_one_seed_fixes_the_result_and_leaves_the_given_classifier_untouched(kind):
    X, blob = make_blobs([200, 20], cluster_std=5, random_state=0)
    model = kind(classifier=RandomForestClassifier(10), random_state=0)

    first = model.fit(X, blob).decision_function(X)

    np.testing.assert_array_equal(first, clone(model).fit(X, blob).decision_function(X))
    assert model.classifier.random_state is None
    assert not hasattr(model.classifier, "classes_")
