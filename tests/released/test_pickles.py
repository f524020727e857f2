"""What a release has pickled opens, whole, in every later one."""

import warnings
from functools import cache

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning

import fastcv
from tests.parity import outcome
from tests.released.objects import GROUPS, X, objects, stored, y

with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
    STORED = stored()
fresh = cache(objects)


def test_every_public_class_is_stored():
    classes = (getattr(fastcv, name) for name in fastcv.__all__)
    ours = {
        kind.__name__ for kind in classes if isinstance(kind, type) and kind.__module__ == "fastcv"
    }
    assert STORED.keys() == ours


@pytest.mark.parametrize("name", STORED)
def test_it_still_works(name):
    stored, new = STORED[name], fresh()[name]
    assert type(stored) is type(new)
    if hasattr(stored, "split"):
        labels = np.c_[y, GROUPS % 3 == 0] if name.startswith("Multilabel") else y
        tests = (
            outcome(lambda cv=cv: [test.tolist() for _, test in cv.split(X, labels, GROUPS)]).value
            for cv in (stored, new)
        )
        assert (next(tests) or 0) == next(tests)
    elif hasattr(stored, "predict"):
        np.testing.assert_allclose(stored.predict(X), new.predict(X))
        np.testing.assert_allclose(clone(stored).fit(X, y).predict(X), new.predict(X))
    elif name.endswith("Display"):
        np.testing.assert_array_equal(stored.test_scores, new.test_scores)
    elif name == "History":
        assert stored[0]["scores"] == pytest.approx(new[0]["scores"])
    elif name == "Cluster":  # The last bits of its mass depend on the processor.
        np.testing.assert_equal(vars(stored) | {"mass": 0}, vars(new) | {"mass": 0})
        assert stored.mass == pytest.approx(new.mass)
    else:
        shown = str(stored).splitlines()  # A later release may add lines.
        assert [line for line in str(new).splitlines() if line in shown] == shown
