"""The benchmarks' results, as the rows of the tables that the docs hold."""

from collections import defaultdict

SPEED = "Rival", "fastcv", "Ratio", "Floor", "Goal"
PERMUTATIONS = "10,000 permutations", "scikit-learn", *SPEED[1:], "Fell back"
LIMITS = "Headline", "Its limit", "The limit's time", "fastcv over it"
THREADS = "Solver route", "One thread", "Two threads", "Gain"
MEMORY = "Peak memory", "scikit-learn", "fastcv", "Limit"
PEAK = "Whole process, at its peak", "Memory", "Limit"
BALANCE = "Data and measure", "Rival", "Its imbalance", "fastcv's"
SCALING = "Splitter", "150 rows", "scikit-learn", "Time, 10x data", "Memory, 10x data"
VALIDITY = "Study", "False positives", "Power"
GROWTH = "Ten times the job", "Time", "Its growth", "Memory", "Its growth"
OPTIMISM = "Mean accuracy", "The best model's", "Corrected"
START = "Whole process", "scikit-learn", "Empty cache", "Filled cache"
ONCE = "Paid once", "Time"
COMPILING = "First test of", "Time to compile"
EVERYDAY = "Job", "Weight", "scikit-learn", *SPEED[1:], "intelex"
TREES = "One fold", "100,000 rows", "A million", "Memory for 100,000", "For a million"
AGREEMENT = "Calls", "Solver route", "Refit route", "Raised", "Disagreed"
DIFFERENCES = "Promised tolerance", "Largest difference"


class Tables:
    """By header, rows of text. A row's first cell names it."""

    def __init__(self):
        self.rows = defaultdict(list)

    def add_speed(self, subject, name, rival, ours, floor, goal, scaled, handed_back):
        theirs = duration(rival) + (" (scaled)" if scaled else "")
        ratios = (ratio(value) if value else "" for value in (rival / ours, floor, goal))
        row = name, theirs, duration(ours), *ratios
        if handed_back is None:
            self.rows[subject, *SPEED].append(row)
        else:
            self.rows[PERMUTATIONS].append((*row, f"{rounded(100 * handed_back, 2)}%"))

    def add_everyday(self, name, job, rival, ours, peer):
        theirs = duration(rival) + (" (scaled)" if job.count else "")
        ratios = (
            ratio(value) if value else "" for value in (rival / ours, job.floor, job.goal, peer)
        )
        self.rows[EVERYDAY].append((name, str(job.weight), theirs, duration(ours), *ratios))

    def add_everyday_mean(self, mean):
        self.rows[EVERYDAY].append(("Weighted geometric mean", "", "", "", ratio(mean), "", "", ""))

    def add_trees(self, name, seconds, peaks):
        sizes = (f"{peak / 1e6:,.0f} MB" for peak in peaks)
        self.rows[TREES].append((name, *map(duration, seconds), *sizes))

    def add_limit(self, name, work, least, ours):
        self.rows[LIMITS].append((name, work, duration(least), ratio(ours / least)))

    def add_threads(self, name, one, two):
        self.rows[THREADS].append((name, duration(one), duration(two), f"{one / two:.2f}x"))

    def add_memory(self, name, *sizes):
        self.rows[MEMORY].append((name, *(f"{size / 1e6:,.0f} MB" for size in sizes)))

    def add_peak(self, name, *sizes):
        self.rows[PEAK].append((name, *(f"{size / 1e6:,.0f} MB" for size in sizes)))

    def add_start(self, name, rival, *ours):
        own = (f"{duration(seconds)} ({ratio(rival / seconds)})" for seconds in ours)
        self.rows[START].append((name, duration(rival), *own))

    def add_once(self, name, seconds):
        self.rows[ONCE].append((name, duration(seconds)))

    def add_compiling(self, name, seconds):
        self.rows[COMPILING].append((name, duration(seconds)))

    def add_balance(self, name, measure, rival, *imbalances):
        shares = (f"{rounded(100 * own)}%" for own in imbalances)
        self.rows[BALANCE].append((f"{name}: {measure}", rival, *shares))

    def add_scaling(self, name, few, *growth):
        theirs = duration(few[1]) if len(few) > 1 else ""
        self.rows[SCALING].append((name, duration(few[0]), theirs, *map(ratio, growth)))

    def add_validity(self, name, false_positives, power):
        shown = "a misuse" if power is None else f"{power:.0%}"
        self.rows[VALIDITY].append((name, f"{false_positives:.1%}", shown))

    def add_growth(self, name, seconds, peaks):
        time, memory = duration(seconds[1]), f"{peaks[1] / 1e6:,.0f} MB"
        growth = ratio(seconds[1] / seconds[0]), ratio(peaks[1] / peaks[0])
        self.rows[GROWTH].append((name, time, growth[0], memory, growth[1]))

    def add_optimism(self, name, *scores):
        self.rows[OPTIMISM].append((name, *(f"{score:.3f}" for score in scores)))

    def add_agreement(self, name, *counts):
        self.rows[AGREEMENT].append((name, *(f"{count:,}" for count in counts)))

    def add_difference(self, tolerance, largest):
        self.rows[DIFFERENCES].append((f"{tolerance:.0e}", f"{largest:.1e}"))


def rounded(value, digits=3):
    return f"{float(f'{value:.{digits}g}'):,g}"


def ratio(value):
    return f"{rounded(value, 2 if value < 10 else 3)}x"


def duration(seconds):
    return f"{rounded(seconds)} s" if seconds >= 1 else f"{rounded(seconds * 1e3)} ms"
