"""CADE's formula holds only if each initial density scores what it samples."""

import numpy as np
import pytest
from scipy import stats

from urlsift.models.estimators.densities import ChowLiuTree, IndependentColumns
from urlsift.models.estimators.marginals import Gaussian, Kernels, Uniform

CONTINUOUS = np.array([False])
COLUMNS = {
    "skewed": np.random.default_rng(0).exponential(size=1000),
    "mostly zero": np.repeat([0.0, 1, 2, 7], [900, 50, 30, 20]),
}


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize("marginal", [Uniform, Gaussian, Kernels, None])
def test_a_density_sums_to_one_and_its_samples_follow_it(marginal, column):
    density = IndependentColumns(marginal, CONTINUOUS) if marginal else ChowLiuTree(CONTINUOUS)
    density.fit(COLUMNS[column][:, np.newaxis])

    grid, step = np.linspace(-10, 20, 30_000, retstep=True)
    cumulative = np.exp(density.score_samples(grid[:, np.newaxis])).cumsum() * step
    samples = density.sample(20_000, np.random.RandomState(0))[:, 0]

    assert cumulative[-1] == pytest.approx(1, abs=0.005)
    assert stats.kstest(samples, lambda x: np.interp(x, grid, cumulative)).statistic < 0.015


def test_the_tree_keeps_a_chain_of_dependencies_and_invents_none():
    first, step, next_step, unrelated = np.random.default_rng(0).normal(size=(4, 5000))
    second = first + 0.5 * step
    X = np.column_stack([second + 0.5 * next_step, unrelated, first, second])

    samples = ChowLiuTree(np.zeros(4, dtype=bool)).fit(X).sample(5000, np.random.RandomState(0))

    assert stats.spearmanr(samples).statistic == pytest.approx(
        stats.spearmanr(X).statistic, abs=0.05
    )


def test_the_tree_gives_categorical_pairs_their_joint_frequencies():
    pairs = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
    tree = ChowLiuTree(np.ones(2, dtype=bool)).fit(np.repeat(pairs, [500, 100, 0, 400], axis=0))
    assert np.exp(tree.score_samples(pairs)) == pytest.approx([0.5, 0.1, 0, 0.4], abs=0.001)
