"""A long search for calls whose answers differ from scikit-learn's.

    python -m bench.agreement search.jsonl --first-seed 0 --minutes 60

Each seed draws a few hundred calls of one kind, and adds a line to the log. Several processes may
share a log, if their seeds differ. The tables cover the whole log. A call that disagrees, crashes
or does not end is pickled beside the log, for `tests.differential.verdicts.judge`. Its seed is not
enough to meet it again, since Hypothesis's draws also depend on the modules that are loaded.
"""

import argparse
import faulthandler
import json
import os
import pickle
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from hashlib import sha256
from pathlib import Path

from hypothesis import HealthCheck, Phase, given, seed, settings
from threadpoolctl import threadpool_limits

import fastcv
from bench import pages
from bench.tables import Tables
from tests import parity
from tests.differential.cases import NARROW, cases
from tests.differential.verdicts import judge

VERDICTS = "solver", "refit", "error", "disagreed"
# For each kind: how many seeds of a round it gets, the calls for a seed, and how they are drawn.
KINDS = {
    "Awkward data": (1, 200, {}),
    "Awkward data, brief": (14, 400, {"brief": True}),
    "Other entry points": (3, 300, {"brief": True, "twist": "other_entry_point"}),
    "One thing wrong": (1, 300, {"brief": True, "hostile": True}),
    "Up to 420,000 rows": (1, 10, {"brief": True, "tall": True}),
    "Grids with invalid candidates": (1, 100, {"brief": True, "twist": "invalid_candidates"}),
    "No seeds but the global one": (1, 300, {"brief": True, "twist": "unseeded"}),
    "Sparse features": (1, 200, {"brief": True, "twist": "sparse_features"}),
    "Repeated rows": (2, 400, {"brief": True, "twist": "repeated_rows"}),
    "float32": (1, 300, {"brief": True, "twist": "narrow_floats"}),
    "float32, wide": (1, 200, {"among": NARROW, "bare": True, "twist": "wide_narrow_floats"}),
    "Warnings set to errors": (1, 300, {"brief": True, "twist": "warnings_as_errors"}),
    "Models alone, brief": (30, 400, {"brief": True, "bare": True}),
}
ROUND = [name for name, (share, *_) in KINDS.items() for _ in range(share)]

# A fit in C can loop for ever, where only the end of its process stops it.
MOST_SECONDS_FOR_A_CALL = 300
seen = set()  # The digests of the calls that this process has judged.


def search(number, kept):
    """Judge the new calls of one seed, and describe them."""
    kind, calls = ROUND[number % len(ROUND)], []
    running = kept / f"{number}-unfinished.pickle"

    @seed(number)
    @settings(
        max_examples=KINDS[kind][1],
        phases=[Phase.generate],
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(cases(**KINDS[kind][2]))
    def run(case):
        stored = pickle.dumps(case)
        if (digest := sha256(stored).hexdigest()[:16]) in seen:
            return
        seen.add(digest)
        running.write_bytes(stored)
        faulthandler.dump_traceback_later(MOST_SECONDS_FOR_A_CALL, exit=True)
        names = [digest, case.name, type(parity.innermost(case.estimator)).__name__]
        try:
            verdict = judge(case)
        except AssertionError as error:
            (kept / f"{number}-{digest}.pickle").write_bytes(stored)
            print(f"Seed {number}:", *names, str(error)[:500], flush=True)
            calls.append([*names, "disagreed", 0, 0])
        else:
            calls.append([*names, verdict.kind, verdict.tolerance, float(verdict.difference)])

    with fastcv.config_context(accelerate="always", threads=1), threadpool_limits(1):
        run()
    faulthandler.cancel_dump_traceback_later()
    running.unlink(missing_ok=True)
    is_checked = os.environ.get("NUMBA_BOUNDSCHECK") == "1"
    return {"seed": number, "kind": kind, "bounds_checked": is_checked, "calls": calls}


def summarise(records):
    """The tables, with each distinct call counted once, and how many calls disagreed."""
    tables, largest, seen = Tables(), defaultdict(float), set()
    counts, solved = defaultdict(Counter), (Counter(), Counter())
    for record in records:
        rows = [record["kind"], "All", *["Those with bounds checks"] * record["bounds_checked"]]
        for digest, *names, verdict, tolerance, difference in record["calls"]:
            if digest not in seen:
                seen.add(digest)
                largest[tolerance] = max(largest[tolerance], difference)
                for row in rows:
                    counts[row][verdict] += 1
                for counter, name in zip(solved, names, strict=True):
                    counter[name] += verdict == "solver"
    for row in (*KINDS, "All", "Those with bounds checks"):
        tables.add_agreement(row, *(counts[row][verdict] for verdict in VERDICTS))
    for tolerance in sorted(largest.keys() - {0}):
        tables.add_difference(tolerance, largest[tolerance])
    for counter in solved:
        print(
            "On a solver:", ", ".join(f"{name} {count:,}" for name, count in counter.most_common())
        )
    return tables.rows, counts["All"]["disagreed"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("log", type=Path, help="calls that disagree are pickled beside it")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=sys.maxsize // 2, help="the most to run")
    parser.add_argument("--minutes", type=float, default=60, help="no seed starts after that")
    parser.add_argument("--publish", action="store_true", help="write the tables into the docs")
    options, worker, n_unfinished = parser.parse_args(), ProcessPoolExecutor(1), 0
    deadline = time.monotonic() + 60 * options.minutes
    with options.log.open("ab", buffering=0) as log:
        for number in range(options.first_seed, options.first_seed + options.seeds):
            if time.monotonic() >= deadline:
                break
            try:
                record = worker.submit(search, number, options.log.parent).result()
            except BrokenProcessPool:
                print(f"Seed {number}: a call crashed or did not end.", flush=True)
                worker, n_unfinished = ProcessPoolExecutor(1), n_unfinished + 1
            else:
                log.write(f"{json.dumps(record)}\n".encode())
    worker.shutdown()
    tables, n_disagreed = summarise(map(json.loads, options.log.read_bytes().splitlines()))
    for header, rows in tables.items():
        print(f"\n{pages.markdown(header, rows)}")
    if options.publish:
        pages.publish(tables, is_timed=False)
    return 1 if n_disagreed or n_unfinished else 0


if __name__ == "__main__":
    sys.exit(main())
