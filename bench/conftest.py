"""The fixtures that time and weigh a workload beside its rival, and the tables that they fill."""

from timeit import timeit

import pytest

from bench.tables import Tables

TABLES = pytest.StashKey[Tables]()
# Each side is timed until this many seconds have gone by, or for this many rounds.
SECONDS, MOST_ROUNDS = 6.0, 50


def pytest_addoption(parser):
    parser.addoption("--toy", action="store_true", help="run at toy size and judge no figure")


def pytest_configure(config):
    config.stash[TABLES] = Tables()


def pytest_terminal_summary(terminalreporter, config):
    if not config.getoption("--toy"):
        terminalreporter.write(config.stash[TABLES].markdown())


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
def race(benchmark, tables, toy):
    """Time the quickest of `ours` beside the quickest of `theirs`, and hold the ratio to `floor`.

    Both are lists of calls that have been checked to agree, and so are warm. `scale` multiplies
    the rival's time, where it ran only a share of the job.
    """

    def rounds(once):
        return 1 if toy else min(MOST_ROUNDS, max(1, int(SECONDS / once)))

    def quickest(calls):
        trials = [(timeit(call, "import gc; gc.enable()", number=1), call) for call in calls]
        return min(trials, key=lambda trial: trial[0])

    def run(name, ours, theirs, *, floor=None, goal=None, scale=1):
        once, call = quickest(theirs)
        again = [call] * (rounds(once) - 1)
        rival = scale * min(once, quickest(again)[0] if again else once)
        once, call = quickest(ours)
        benchmark.pedantic(call, rounds=rounds(once))
        seconds = benchmark.stats.stats.min
        benchmark.extra_info.update(rival=rival, ratio=rival / seconds)
        tables.add_speed(name, rival, seconds, floor, goal, scaled=scale != 1)
        assert toy or floor is None or rival / seconds >= floor

    return run
