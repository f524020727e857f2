"""How often the permutation tests reject at the 5% level when there is no effect."""

from functools import partial

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier

import fastcv
from tests.validation.significance import simulations as studies


def frozen_folds(seed):
    """The folds are stratified once, on the real labels."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(40, 4)), rng.permutation(40) % 2
    options = {"cv": list(fastcv.StratifiedKFold(5).split(X, y)), "n_permutations": 99}
    return fastcv.permutation_test(RidgeClassifier(), X, y, random_state=seed, **options).pvalue


VALID = {
    '`"rows"`, independent rows': studies.rows,
    '`"within_groups"`, a patient shifts both features and labels': studies.within_groups,
    '`"between_groups"`, one label a patient': studies.between_groups,
    'the same, `score_by="group"`': partial(studies.between_groups, score_by="group"),
    "the same, `stop_after=5`": partial(studies.between_groups, stop_after=5),
    "the same, 8 patients: exact": partial(studies.between_groups, n_groups=8, cv=2),
    "a site that shifts both features and labels, as `blocks`": partial(
        studies.sites, is_blocked=True
    ),
    "`permutation_map`, 8 time points, any corrected p": studies.whole_map,
}
WRONG = {
    '`"rows"`, one label a patient': partial(studies.between_groups, permute="rows"),
    "the site, without `blocks`": partial(studies.sites, is_blocked=False),
    "index pairs stratified on the real labels": frozen_folds,
    "`permutation_map`, any uncorrected p": partial(studies.whole_map, field="pvalues"),
}


@pytest.mark.parametrize("name", VALID | WRONG)
def test_rejections(name, tables, toy):
    count = 5 if toy else 1000
    with fastcv.config_context(accelerate="always"):
        share, error = studies.rejections((VALID | WRONG)[name], count)
    tables.add_validity(name, count, share, "5% or less" if name in VALID else "more: a misuse")
    assert toy or (share <= 0.05 + error) == (name in VALID)
