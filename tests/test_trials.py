import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from fastcv.muting import muted
from fastcv.trials import unseen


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
