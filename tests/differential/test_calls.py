"""A short run of the search that bench/test_agreement.py makes at length."""

from hypothesis import event, given

from tests.differential.cases import cases
from tests.differential.verdicts import judge


@given(cases())
def test_any_call(case):
    event("route", judge(case).kind)


@given(cases(hostile=True))
def test_hostile_input(case):
    event("route", judge(case).kind)
