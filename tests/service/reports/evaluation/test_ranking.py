import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from urlsift.service.reports.evaluation.ranking import Ranking

SCORES = st.lists(st.sampled_from([0, 0.25, 0.5, 1]) | st.floats(0, 1), min_size=1, max_size=30)


def labelled(attacks, benign):
    return np.array([*attacks, *benign], float), np.repeat(
        [True, False], [len(attacks), len(benign)]
    )


@given(SCORES, SCORES)
def test_the_areas_agree_with_scikit_learn(attacks, benign):
    scores, labels = labelled(attacks, benign)
    ranking = Ranking(scores, labels)
    assert ranking.roc_auc() == pytest.approx(metrics.roc_auc_score(labels, scores))
    assert ranking.average_precision() == pytest.approx(
        metrics.average_precision_score(labels, scores)
    )


@given(SCORES, SCORES, st.sampled_from([0, 0.1, 0.5, 0.99]))
def test_recall_is_the_best_that_any_threshold_gets_within_the_rate(attacks, benign, rate):
    scores, labels = labelled(attacks, benign)
    alarms, recalls, _ = metrics.roc_curve(labels, scores, drop_intermediate=False)
    assert Ranking(scores, labels).recall_at(rate) == pytest.approx(recalls[alarms <= rate].max())


def test_an_attack_that_ties_with_a_benign_row_over_the_limit_is_missed():
    ranking = Ranking(*labelled([0.9, 0.7, 0.1], [0.8, 0.7, *[0] * 8]))
    assert (ranking.allowed_alarms(0.1), ranking.bar(0.1)) == (1, 0.7)
    assert ranking.recall_at(0.1) == pytest.approx(1 / 3)


@pytest.mark.parametrize("k", range(1, 7))
def test_precision_in_the_top_is_the_mean_over_every_order_of_the_file(k):
    scores, labels = labelled([0.9, 0.5, 0.1], [0.5, 0.5, 0.1])
    tops = [
        sorted(order, key=lambda row: -scores[row])[:k]
        for order in itertools.permutations(range(6))
    ]
    assert Ranking(scores, labels).precision_in_top(k) == pytest.approx(labels[tops].mean())
