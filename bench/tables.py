"""The benchmarks' results, as the Markdown tables that the docs hold."""

from collections import defaultdict

SPEED = "Workload", "Rival", "fastcv", "Ratio", "Floor", "Goal"
PERMUTATIONS = "10,000 permutations", "scikit-learn", *SPEED[2:], "Handed back"
MEMORY = "Workload", "scikit-learn", "fastcv", "Limit"
BALANCE = "Data", "Measure", "Rival", "Its imbalance", "fastcv's"
SCALING = "Splitter", "150 rows", "scikit-learn", "Time, 10x data", "Memory, 10x data"
VALIDITY = "Study with no effect", "Data sets", "p \N{LESS-THAN OR EQUAL TO} 0.05", "Should be"
GROWTH = "Ten times the job", "Time", "Its growth", "Memory", "Its growth"
OPTIMISM = "Mean accuracy", "The best model's", "Corrected"
START = "Whole process", "scikit-learn", "Empty cache", "Filled cache"


class Tables:
    def __init__(self):
        self._rows = defaultdict(list)

    def add_speed(self, name, rival, ours, floor, goal, scaled, handed_back):
        theirs = duration(rival) + (" (scaled)" if scaled else "")
        ratios = (ratio(value) if value else "" for value in (rival / ours, floor, goal))
        row = name, theirs, duration(ours), *ratios
        if handed_back is None:
            self._rows[SPEED].append(row)
        else:
            self._rows[PERMUTATIONS].append((*row, f"{rounded(100 * handed_back, 2)}%"))

    def add_memory(self, name, *sizes):
        self._rows[MEMORY].append((name, *(f"{size / 1e6:,.0f} MB" for size in sizes)))

    def add_start(self, name, rival, *ours):
        own = (f"{duration(seconds)} ({ratio(rival / seconds)})" for seconds in ours)
        self._rows[START].append((name, duration(rival), *own))

    def add_balance(self, name, measure, rival, *imbalances):
        self._rows[BALANCE].append(
            (name, measure, rival, *(f"{rounded(100 * v)}%" for v in imbalances))
        )

    def add_scaling(self, name, few, *growth):
        theirs = duration(few[1]) if len(few) > 1 else ""
        self._rows[SCALING].append((name, duration(few[0]), theirs, *map(ratio, growth)))

    def add_validity(self, name, count, share, verdict):
        self._rows[VALIDITY].append((name, f"{count:,}", f"{100 * share:.1f}%", verdict))

    def add_growth(self, name, seconds, peaks):
        time, memory = duration(seconds[1]), f"{peaks[1] / 1e6:,.0f} MB"
        growth = ratio(seconds[1] / seconds[0]), ratio(peaks[1] / peaks[0])
        self._rows[GROWTH].append((name, time, growth[0], memory, growth[1]))

    def add_optimism(self, name, *scores):
        self._rows[OPTIMISM].append((name, *(f"{score:.3f}" for score in scores)))

    def markdown(self):
        lines = []
        for header, rows in self._rows.items():
            rule = "---", *["---:"] * (len(header) - 1)
            lines += ["", *(f"| {' | '.join(row)} |" for row in (header, rule, *rows))]
        return "\n".join([*lines, ""])


def rounded(value, digits=3):
    return f"{float(f'{value:.{digits}g}'):,g}"


def ratio(value):
    return f"{rounded(value, 2 if value < 10 else 3)}x"


def duration(seconds):
    return f"{rounded(seconds)} s" if seconds >= 1 else f"{rounded(seconds * 1e3)} ms"
