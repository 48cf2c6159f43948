import numpy as np
import pytest
from scipy import stats
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KernelDensity, KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from urlsift.models.estimators.cade import CADE
from urlsift.models.estimators.log_odds import adjust_log_density

DENSITIES = ["uniform", "gaussian", "kde", "bayes_net"]
FOREST = RandomForestClassifier(30, min_samples_leaf=5)
KNN = make_pipeline(StandardScaler(), KNeighborsClassifier(50))
CORRELATED = stats.multivariate_normal([0, 0], [[1, 0.95], [0.95, 1]])


def auc(model, normals, anomalies):
    scores = model.score_samples(np.vstack([normals, anomalies]))
    return roc_auc_score(np.repeat([1, 0], [len(normals), len(anomalies)]), scores)


@pytest.fixture
def train():
    return CORRELATED.rvs(1000, random_state=0)


@pytest.fixture
def normals():
    return CORRELATED.rvs(300, random_state=1)


@pytest.fixture
def anomalies(normals):
    """Ordinary in each column, but off the diagonal."""
    return normals[np.abs(normals[:, 0]) > 0.7] * [1, -1]


@pytest.mark.parametrize("classifier", [FOREST, KNN], ids=["forest", "knn"])
@pytest.mark.parametrize("density", DENSITIES)
def test_a_broken_correlation_is_found(density, classifier, train, normals, anomalies):
    model = CADE(density=density, classifier=classifier, random_state=0).fit(train)
    assert auc(model, normals, anomalies) > 0.95


def test_the_default_finds_anomalies_hidden_among_its_training_rows(train, anomalies):
    hidden = anomalies[:10]
    assert auc(CADE(random_state=0).fit(np.vstack([train, hidden])), train, hidden) > 0.95


@pytest.mark.parametrize("ratio", [0.5, 1, 4])
def test_the_true_density_is_recovered_when_the_classifier_can_express_it(ratio, normals):
    # The log ratio of two Gaussians is quadratic.
    quadratic = make_pipeline(PolynomialFeatures(), LogisticRegression(C=1000, max_iter=1000))
    model = CADE(density="gaussian", classifier=quadratic, artificial_ratio=ratio, random_state=0)

    model.fit(CORRELATED.rvs(20_000, random_state=2))

    assert np.abs(model.score_samples(normals) - CORRELATED.logpdf(normals)).mean() < 0.1


def test_own_density_and_the_raw_sum_of_boosted_trees_reproduce_the_score(train, normals):
    density, trees = KernelDensity(), GradientBoostingClassifier(n_estimators=5)
    model = CADE(density=density, classifier=trees, smoothing=1e-12, random_state=0).fit(train)

    initial = KernelDensity().fit(train).score_samples(normals)
    exported = adjust_log_density(initial, model.classifier_.decision_function(normals))

    assert model.score_samples(normals) == pytest.approx(exported)
    assert not hasattr(density, "tree_")


@pytest.mark.parametrize("density", DENSITIES)
class TestEveryDensity:
    @pytest.fixture
    def model(self, density):
        return CADE(density=density, classifier=FOREST, random_state=0)

    def test_rows_far_outside_the_training_range_rank_by_distance(self, model, train):
        scores = model.fit(train).score_samples([[0, 0], [50, 50], [1e3, 1e3], [1e9, 1e9]])
        assert np.isfinite(scores).all()
        assert (np.diff(scores) < 0).all()

    def test_many_wide_columns_do_not_underflow(self, model):
        X = np.random.default_rng(0).normal(0, 1e9, (40, 60))
        scores = model.fit(X).score_samples(X)
        assert np.isfinite(scores).all()
        assert not np.exp(scores).any()

    def test_a_constant_column_does_not_distract_the_classifier(
        self, model, train, normals, anomalies
    ):
        def padded(rows):
            return np.column_stack([rows, np.full(len(rows), 3)])

        assert auc(model.fit(padded(train)), padded(normals), padded(anomalies)) > 0.95

    @pytest.mark.parametrize("n_rows", [1, 30])
    def test_all_equal_rows_make_any_other_row_an_outlier(self, model, n_rows):
        assert model.fit(np.ones((n_rows, 2))).predict([[1, 1], [1, 2]]).tolist() == [1, -1]

    def test_categories_are_learnt_together_with_continuous_columns(self, model):
        random = np.random.default_rng(0)
        X = [["GET", size] for size in random.normal(0, 1, 300)]
        X += [["POST", size] for size in random.normal(10, 1, 300)]

        model.set_params(categorical_features=[0]).fit(X)

        usual = model.score_samples([["GET", 0], ["POST", 10]])
        mismatched_or_unseen = model.score_samples([["GET", 10], ["POST", 0], ["TRACE", 0]])
        assert usual.min() > mismatched_or_unseen.max() + 2


def test_categorical_columns_can_be_given_as_a_mask():
    X = [[1, 0.5], [2, 0.7], [1, 0.1]]
    model = CADE(categorical_features=[True, False], classifier=FOREST).fit(X)
    assert model.is_categorical_.tolist() == [True, False]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"categorical_features": [2]}, "indices or a mask of X's 2 columns"),
        ({"categorical_features": ["method"]}, "indices or a mask of X's 2 columns"),
        ({"density": "normal"}, "'density' parameter"),
        ({"classifier": StandardScaler()}, "'classifier' parameter"),
    ],
)
def test_a_mistake_is_named(settings, message, train):
    with pytest.raises(ValueError, match=message):
        CADE(**settings).fit(train)
