"""A quick form of the simulations in bench/."""

from functools import partial

import pytest

from tests.validation.significance import simulations as studies


@pytest.mark.parametrize(
    "study", [studies.rows, studies.within_groups, studies.between_groups, studies.whole_map]
)
def test_no_effect_is_rarely_significant(study):
    share, error = studies.rejections(study, 60)
    assert share <= 0.05 + error


def test_permuting_the_rows_of_patients_is_wrong():
    share, error = studies.rejections(partial(studies.between_groups, permute="rows"), 60)
    assert share > 0.05 + error
