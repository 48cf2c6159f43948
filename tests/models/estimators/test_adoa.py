import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import DBSCAN, AgglomerativeClustering
from sklearn.datasets import make_blobs
from sklearn.ensemble import ExtraTreesClassifier, GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, LinearSVC

from urlsift.models.estimators.adoa import ADOA, NORMAL, UNSELECTED

CENTERS = [[0, 0], [-6, 0], [6, 0], [0, 6]]  # the normal rows, then three kinds of anomaly


def blobs(seed):
    return make_blobs(
        [600, 16, 16, 16], centers=CENTERS, cluster_std=[1, 0.5, 0.5, 0.5], random_state=seed
    )


@pytest.fixture
def training():
    """Rows, which are observed (every other anomaly), and which blob each really came from."""
    X, blob = blobs(seed=0)
    return X, (blob > 0) & (np.cumsum(blob > 0) % 2 == 0), blob


def auc_on_new_rows(model):
    X, blob = blobs(seed=1)
    return roc_auc_score(blob > 0, model.decision_function(X))


def fit_on_scores(observed, unlabelled, *, fit=None, **settings):
    """ADOA on rows whose one column is their total score."""
    X = np.array([*observed, *unlabelled])[:, np.newaxis]
    y = np.repeat([1, 0], [len(observed), len(unlabelled)])
    model = ADOA(theta=1, isolation=lambda X, y: X[:, 0], scale=False, random_state=0, **settings)
    return model.fit(X, y, **(fit or {}))


class TestEquations:
    def test_centres_similarity_and_total_score_match_a_worked_example(self):
        X = np.array([[0.0, 0], [0, 2], [5, 5], [1, 1], [5, 3]])
        isolation = np.array([0.9, 0.8, 0.7, 0.2, 0.4])
        model = ADOA(n_clusters=2, theta=0.25, isolation=lambda X, y: isolation, scale=False)

        model.fit(X, [1, 1, 1, 0, 0])

        similarity = np.exp([-1, -1, 0, -1, -4])
        assert sorted(model.cluster_centers_.tolist()) == [[0, 1], [5, 5]]
        assert model.similarity_scores_ == pytest.approx(similarity)
        assert model.total_scores_ == pytest.approx(0.25 * isolation + 0.75 * similarity)

    def test_selection_and_weights_match_a_worked_example(self):
        model = fit_on_scores([0.5, 1.0], [0.875, 0.75, 0.625, 0.375, 0.125], beta=0.25)

        assert (model.alpha_, model.beta_) == (0.75, 0.375)
        assert model.potential_anomalies_.nonzero()[0].tolist() == [2, 3]
        assert model.reliable_normals_.nonzero()[0].tolist() == [5, 6]
        assert model.assignments_[4:].tolist() == [UNSELECTED, NORMAL, NORMAL]
        assert model.weights_ == pytest.approx([1, 1, 1, 0.75 / 0.875, 0, 0.5 / 0.75, 1])

    def test_isolated_rows_get_the_higher_isolation_score(self, training):
        X, y, blob = training
        scores = ADOA(random_state=0).fit(X, y).isolation_scores_
        assert 0 < scores[blob == 0].mean() < 0.5 < scores[blob > 0].mean() < 1

    def test_alpha_can_be_a_quantile_of_the_observed_scores(self):
        model = fit_on_scores([0.5, 0.6, 1.0], [0.55, 0.1], alpha=0)
        assert model.alpha_ == 0.5
        assert model.potential_anomalies_[3]

    def test_a_row_at_alpha_is_no_normal_however_high_beta_is(self):
        model = fit_on_scores([0.8, 0.8, 0.8], [0.8, 0.1], beta=1)
        assert model.potential_anomalies_[3:].tolist() == [True, False]
        assert model.reliable_normals_[3:].tolist() == [False, True]


class TestDetection:
    @pytest.mark.parametrize(
        "classifier",
        [None, SVC(), LinearSVC(C=10), ExtraTreesClassifier(20), GradientBoostingClassifier()],
        ids=lambda classifier: type(classifier).__name__,
    )
    def test_every_kind_of_classifier_finds_all_three_kinds_of_anomaly(self, training, classifier):
        X, y, _ = training
        model = ADOA(n_clusters=3, classifier=classifier, random_state=0).fit(X, y)
        assert auc_on_new_rows(model) > 0.98
        assert model.predict(CENTERS).tolist() == [False, True, True, True]

    def test_an_svm_with_one_cluster_ranks_anomalies_first(self, training):
        X, y, _ = training
        model = ADOA(n_clusters=1, classifier=SVC(), random_state=0).fit(X, y)
        assert auc_on_new_rows(model) > 0.98

    @pytest.mark.parametrize("clusterer", [AgglomerativeClustering(), DBSCAN(0.2, min_samples=2)])
    def test_another_clusterer_can_replace_k_means(self, training, clusterer):
        X, y, _ = training
        model = ADOA(n_clusters=3, clusterer=clusterer, random_state=0).fit(X, y)
        assert len(model.cluster_centers_) == 3
        assert auc_on_new_rows(model) > 0.98

    def test_a_potential_anomaly_joins_the_cluster_that_it_names(self, training):
        X, y, blob = training
        names = np.where(y, np.array(["", "west", "east", "north"])[blob], "west")

        model = ADOA(random_state=0).fit(X, y, clusters=names)

        joined = model.cluster_names_[model.assignments_[model.potential_anomalies_] - 1]
        assert set(joined) == {"west"}

    def test_hidden_anomalies_join_their_own_named_cluster_and_never_the_normals(self, training):
        X, y, blob = training
        names = np.array(["", "west", "east", "north"])[blob]

        model = ADOA(random_state=0).fit(X, y, clusters=np.where(y, names, "ignored"))

        found = model.potential_anomalies_
        assert model.cluster_names_.tolist() == ["east", "north", "west"]
        assert model.classifier_.classes_.tolist() == [0, 1, 2, 3]
        assert found.any()
        assert (model.cluster_names_[model.assignments_[found] - 1] == names[found]).all()
        assert not model.reliable_normals_[blob > 0].any()

    def test_far_anomalies_keep_their_order_where_probabilities_round_to_one(self, training):
        X, y, _ = training
        margins = ADOA(random_state=0).fit(X, y).decision_function([[60, 0], [90, 0], [120, 0]])
        assert (np.diff(margins) > 0).all()

    def test_the_units_of_a_column_do_not_matter(self, training):
        X, y, _ = training
        plain, stretched = (ADOA(random_state=0).fit(rows, y) for rows in (X, X * [1e6, 1] + 5))
        assert stretched.similarity_scores_ == pytest.approx(plain.similarity_scores_)

    def test_sparse_and_dense_counts_give_the_same_model(self, training):
        X, y, _ = training
        counts = np.round(X - X.min(axis=0))
        as_sparse = sparse.csr_array(counts)
        from_dense = ADOA(n_clusters=3, random_state=0).fit(counts, y)
        from_sparse = ADOA(n_clusters=3, random_state=0).fit(as_sparse, y)

        expected = pytest.approx(from_dense.decision_function(counts), abs=0.01)
        assert from_sparse.decision_function(as_sparse) == expected
        assert from_sparse.decision_function(counts) == expected
        assert from_dense.decision_function(as_sparse) == expected


class TestPriorKnowledge:
    def test_scorers_get_unscaled_sparse_float32_rows_as_they_were_given(self, training):
        X, y, _ = training
        given = sparse.csr_array(X, dtype=np.float32)
        calls = []

        def scorer(rows, labels):
            calls.append((rows, labels))
            return labels

        ADOA(isolation=scorer, similarity=scorer, scale=False, random_state=0).fit(given, y)

        assert len(calls) == 2
        for rows, labels in calls:
            assert (rows.format, rows.dtype, (rows != given).nnz) == ("csr", np.float32, 0)
            assert (labels == y).all()

    def test_sample_weights_multiply_the_papers_weights(self):
        scores, weights = ([0.8], [0.9, 0.3, 0.2, 0.1]), np.arange(1, 6)
        weighted = fit_on_scores(*scores, fit={"sample_weight": weights})
        assert weighted.weights_ == pytest.approx(fit_on_scores(*scores).weights_ * weights)

    def test_a_known_normal_row_has_full_weight_even_if_it_outscores_the_anomalies(self):
        model = fit_on_scores([0.8], [0.9, 0.3, 0.1], fit={"known_normal": [0, 1, 0, 0]})
        assert (model.assignments_[1], model.weights_[1]) == (NORMAL, 1)
        assert not model.potential_anomalies_.any()

    def test_all_unlabelled_rows_may_be_known_normal(self):
        model = fit_on_scores([0.8], [0.2, 0.1], fit={"known_normal": [0, 1, 1]})
        assert model.weights_.tolist() == [1, 1, 1]

    def test_balancing_evens_out_the_clusters_and_leaves_the_normals_alone(self):
        clusters = ["flood"] * 3 + ["rare", "", ""]
        model = fit_on_scores(
            [0.9, 0.9, 0.9, 0.7], [0.1, 0.1], balance_clusters=True, fit={"clusters": clusters}
        )
        assert model.weights_ == pytest.approx([2 / 3, 2 / 3, 2 / 3, 2, 1, 1])


class TestDegenerateInput:
    @pytest.mark.parametrize("clusterer", [None, AgglomerativeClustering()])
    def test_one_observed_anomaly_is_enough(self, training, clusterer):
        X, _, blob = training
        y = np.arange(len(X)) == np.argmax(blob == 1)
        model = ADOA(clusterer=clusterer, random_state=0).fit(X, y)
        normal, anomalous = model.decision_function(CENTERS[:2])
        assert anomalous > normal

    @pytest.mark.parametrize("container", [np.array, sparse.csr_array])
    def test_there_are_no_more_clusters_than_distinct_anomalies(self, container):
        X = container([[9.0, 0], [9, -0.0], [0, 9], [0, 9], [1, 1], [1, 2]])
        assert len(ADOA(random_state=0).fit(X, [1, 1, 1, 1, 0, 0]).cluster_centers_) == 2

    def test_all_equal_rows_get_one_finite_score(self):
        model = ADOA(random_state=0).fit(np.ones((50, 3)), np.arange(50) < 3)
        assert np.isfinite(model.decision_function([[1, 1, 1]])).all()
        assert model.predict([[1, 1, 1]]).tolist() == [False]

    def test_constant_columns_do_no_harm(self, training):
        X, y, blob = training
        padded = np.column_stack([X, np.zeros(len(X)), np.full(len(X), 7)])
        scores = ADOA(random_state=0).fit(padded, y).decision_function(padded)
        assert roc_auc_score(blob > 0, scores) > 0.98

    def test_there_may_be_no_potential_anomalies(self):
        model = fit_on_scores([0.9], [0.3, 0.2, 0.1], classifier=LogisticRegression(C=1000))
        assert not model.potential_anomalies_.any()
        assert model.predict([[0.1], [0.9]]).tolist() == [0, 1]

    def test_the_lowest_scorers_are_the_normals_when_every_row_reaches_alpha(self):
        model = fit_on_scores([0.1], [0.2, 0.3, 0.9], beta=0.5)
        assert model.assignments_.tolist() == [1, NORMAL, NORMAL, 1]

    @pytest.mark.parametrize(
        ("settings", "arguments", "message"),
        [
            ({}, {"y": [0, 0, 0, 0]}, "needs observed anomalies and unlabelled rows"),
            ({}, {"y": [2, 1, 0, 0]}, "use 1 for observed anomalies"),
            ({}, {"clusters": ["a"]}, "clusters must give one value per row"),
            ({}, {"known_normal": [1, 0, 0, 0]}, "known_normal marks a row"),
            ({}, {"sample_weight": [0, 1, 1, 1]}, "zero for a whole class"),
            ({"classifier": KNeighborsClassifier()}, {}, "does not take sample_weight"),
            ({"similarity": lambda X, y: y * np.nan}, {}, "similarity must return scores between"),
            ({"theta": 2}, {}, "'theta' parameter"),
        ],
    )
    def test_a_mistake_is_named(self, settings, arguments, message):
        with pytest.raises(ValueError, match=message):
            ADOA(**settings).fit([[9], [0], [1], [2]], **({"y": [1, 0, 0, 0]} | arguments))
