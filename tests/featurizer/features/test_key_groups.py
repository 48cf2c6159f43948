import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from urlsift.featurizer import KeyGroupFeaturizer
from urlsift.models import ADOA

MALICIOUS = ["/a?id=1'--&q=x", "/b?id=2'--", "/c#f=../x&f=../y"]


def test_the_default_has_the_papers_800_columns():
    featurizer = KeyGroupFeaturizer().fit(MALICIOUS)
    assert featurizer.transform(["/", "/a?id=1"]).shape == (2, 800)
    assert len(featurizer.get_feature_names_out()) == 800


def test_keys_are_ranked_by_the_number_of_malicious_urls_that_have_them():
    assert KeyGroupFeaturizer(n_keys=2).fit(MALICIOUS).keys_ == [b"id", b"f"]


def test_only_urls_labelled_malicious_choose_keys():
    assert KeyGroupFeaturizer().fit(["/?a=1", "/?b=1"], [0, 1]).keys_ == [b"b"]


def test_a_group_has_eight_counts_and_other_keys_share_the_last():
    featurizer = KeyGroupFeaturizer(n_keys=1).fit(MALICIOUS)
    row = featurizer.transform(["/p?x=aab&id=a1'1--%20&y=b7"]).toarray()[0]
    assert row[:8].tolist() == [9, 1, 4, 4, 7, 1, 3, 3]
    assert row[8:].tolist() == [5, 4, 1, 0, 3, 2, 1, 0]


def test_a_url_without_parameters_is_all_zeros():
    assert KeyGroupFeaturizer().fit(MALICIOUS).transform(["/only/a/path", ""]).nnz == 0


def test_it_feeds_adoa_in_a_pipeline():
    attacks = [f"/item?id={n}'+or+'{n}'='{n}'--" for n in range(20)]
    traffic = [f"/item?id={n}" for n in range(300)]
    y = np.repeat([1, 0], [20, 300])
    pipeline = clone(make_pipeline(KeyGroupFeaturizer(), ADOA(random_state=0)))
    pipeline.fit(attacks + traffic, y)
    assert pipeline.predict(["/item?id=77", "/item?id=9'+or+'x'='x'--"]).tolist() == [0, 1]
