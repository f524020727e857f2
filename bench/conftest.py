"""The fixtures that time and weigh a workload beside its rival, and the tables that they fill."""

import re
from functools import partial
from timeit import timeit
from unittest import mock

import numpy as np
import pytest
from sklearn import model_selection

import fastcv
from bench import pages
from bench.tables import OPTIMISM, VALIDITY, Tables
from fastcv.engine import null_scores

TABLES = pytest.StashKey[Tables]()
# Each side is timed for about this many seconds, in so many rounds. A longer call gets one.
SECONDS, FEWEST_ROUNDS, MOST_ROUNDS = 6.0, 3, 50
LONG_SECONDS = 20


def pytest_addoption(parser):
    parser.addoption("--toy", action="store_true", help="run at toy size and judge no figure")
    parser.addoption("--publish", action="store_true", help="write the figures into the docs")


def pytest_configure(config):
    config.stash[TABLES] = Tables()


def pytest_terminal_summary(terminalreporter, config):
    if config.getoption("--toy"):
        return
    tables = config.stash[TABLES].rows
    for header, rows in tables.items():
        terminalreporter.write(f"\n{pages.markdown(header, rows)}")
    if config.getoption("--publish"):
        pages.publish(tables, is_timed=not tables.keys() <= {OPTIMISM, VALIDITY})


def time_of(call):
    return timeit(call, "import gc; gc.enable()", number=1)


def quickest(calls):
    trials = [(time_of(call), call) for call in calls]
    return min(trials, key=lambda trial: trial[0])


@pytest.fixture
def toy(request):
    return request.config.getoption("--toy")


@pytest.fixture
def size(toy):
    """Turns a workload's count of rows, groups or permutations into the one to run."""
    return lambda count: max(20, count // 1000) if toy else count


@pytest.fixture
def tables(request):
    return request.config.stash[TABLES]


@pytest.fixture
def race(benchmark, tables, toy, request):
    """Time the quickest of `ours` beside the quickest of `theirs`, and hold the ratio to `floor`.

    Both are lists of calls that have been checked to agree, and so are warm. `scale` multiplies
    the rival's time, where it ran only a share of the job. `handed_back` gives the share of
    the last call that the real estimator did, and `limit` times the work that none can skip.
    The row goes in the table that `subject` names, or else the module's `SUBJECT`.
    """

    def rounds(once):
        if toy or once >= SECONDS:
            return 1
        return min(MOST_ROUNDS, max(FEWEST_ROUNDS, int(SECONDS / once)))

    def run(
        name,
        ours,
        theirs,
        *,
        floor=None,
        goal=None,
        scale=1,
        handed_back=None,
        limit=None,
        subject=None,
    ):
        first, other = quickest(theirs)
        # A job that may take long is timed in one round, with no trial before it.
        is_long = len(ours) == 1 and scale * first > LONG_SECONDS * (floor or 10)
        once, call = (SECONDS, ours[0]) if is_long else quickest(ours)
        # The rival's other rounds are spread among ours, since a machine's speed drifts.
        shares = np.linspace(0, rounds(first) - 1, rounds(once) + 1).round().astype(int)
        turns, times = [[other] * count for count in np.diff(shares)], [first]
        benchmark.pedantic(
            call, setup=lambda: times.extend(map(time_of, turns.pop())), rounds=len(turns)
        )
        rival, seconds = scale * min(times), benchmark.stats.stats.min
        benchmark.extra_info.update(rival=rival, ratio=rival / seconds)
        subject = subject or getattr(request.module, "SUBJECT", None)
        share = handed_back and handed_back()
        tables.add_speed(subject, name, rival, seconds, floor, goal, scale != 1, share)
        if limit:
            tables.add_limit(name, *limit(), seconds)
        assert toy or floor is None or rival / seconds >= floor

    return run


@pytest.fixture
def race_test(race, size):
    """Race `permutation_test_score`, each side at the better of one and two jobs.

    scikit-learn runs `timed` of the `total` permutations, and its time is scaled up.
    """

    def run(title, estimator, X, y, *, total=10_000, timed, cv=None, groups=None, **targets):
        title = title if total == 10_000 else f"{title}, {total:,} permutations"
        total, timed = size(total), size(timed)

        def test(module, features, count, **options):
            call = module.permutation_test_score
            return call(
                estimator, features, y, groups=groups, cv=cv, n_permutations=count, **options
            )

        def sooner(module, count):
            """The `n_jobs` that is quicker on a small run."""
            calls = (partial(test, module, X, count, n_jobs=jobs) for jobs in (1, 2))
            return quickest(calls)[1].keywords["n_jobs"]

        # The answers are checked on the permutations that scikit-learn is timed on.
        expected = test(model_selection, X, timed, n_jobs=2)
        with fastcv.config_context(accelerate="always"):
            found = test(fastcv, X, timed, n_jobs=2)
        np.testing.assert_allclose(np.hstack(found), np.hstack(expected), rtol=0, atol=1e-9)
        jobs = sooner(fastcv, timed), sooner(model_selection, timed // 4)
        ours = partial(test, fastcv, X, total, n_jobs=jobs[0])
        theirs = partial(test, model_selection, X, timed, n_jobs=jobs[1])
        scale = (total + 1) / (timed + 1)
        with mock.patch.object(null_scores, "say") as say:

            def handed_back():
                counted = re.match(r"([\d,]+) of them fell back", say.call_args.args[1])
                return int(counted[1].replace(",", "")) / total if counted else 1.0

            race(title, [ours], [theirs], scale=scale, handed_back=handed_back, **targets)

    return run
