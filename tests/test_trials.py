import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import wraps

import numpy as np
from sklearn.datasets import make_regression
from sklearn.linear_model import Ridge

import fastcv
from fastcv.muting import muted, unseen


def test_a_trial_hides_no_other_threads_warning():
    with warnings.catch_warnings(record=True, action="always") as caught, muted():
        warnings.warn("hidden", stacklevel=1)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(warnings.warn, "heard").result()
    assert [str(own.message) for own in caught] == ["heard"]


def test_a_trial_leaves_only_the_warnings_asked_for():
    np.random.seed(0)
    with warnings.catch_warnings(record=True, action="always") as caught:
        with unseen(but=(FutureWarning,)):
            for kind in (UserWarning, FutureWarning):
                warnings.warn("of either kind", kind, stacklevel=1)
            np.random.rand()
        assert [own.category for own in caught] == [FutureWarning]
    assert np.random.rand() == np.random.RandomState(0).rand()


def test_a_model_that_draws_nothing_rewinds_no_other_thread(monkeypatch):
    X, y = make_regression(200, 4, random_state=0)
    fit, drawn = Ridge.fit, []

    @wraps(fit)
    def while_another_thread_draws(*arguments):
        drawn.append(np.random.rand())
        return fit(*arguments)

    monkeypatch.setattr(Ridge, "fit", while_another_thread_draws)
    fastcv.cross_val_score(Ridge(), np.float32(X), y)
    assert len({*drawn, np.random.rand()}) == len(drawn) + 1 > 1
