import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import RidgeClassifier

from fastcv import permutation_map, permutation_test
from tests.permutation.models import patients

NOT_MATHEMATICS = r"$\nonsense{$"


def test_the_histogram_holds_every_score():
    X, y, groups = patients()
    scoring = {NOT_MATHEMATICS: "accuracy", "auc": "roc_auc"}
    result = permutation_test(
        RidgeClassifier(), X, y, groups=groups, scoring=scoring, n_permutations=99
    )
    figure = Figure()
    axes = result.plot(figure.subplots(2))
    figure.draw_without_rendering()
    for ax, name in zip(axes, scoring, strict=True):
        assert sum(bar.get_height() for bar in ax.patches) == 99
        assert (ax.get_xlabel(), ax.lines[0].get_xdata()[0]) == (name, result.score[name])
    with pytest.raises(ValueError, match="one for each metric"):
        result.plot(axes[0])


@pytest.mark.parametrize("n_groups", [8, 30])
def test_the_map_marks_what_lies_over_its_threshold(n_groups):
    tables = [patients(n_groups, effect, visits=(4, 5)) for effect in np.linspace(0, 4, 9)]
    Xs, (_, y, groups) = {f"{NOT_MATHEMATICS}{t}": tables[t][0] for t in range(9)}, tables[0]
    result = permutation_map(
        RidgeClassifier(), Xs, y, groups=groups, cv=2, n_permutations=99, random_state=0
    )
    figure = Figure()
    ax = result.plot(figure.subplots(), alpha=0.2)
    figure.draw_without_rendering()
    scores, marked, bar = (line.get_ydata() for line in ax.lines)
    assert 0 < len(marked) < 9
    np.testing.assert_array_equal(marked, scores[scores > bar[0] + 1e-12])
    assert [label.get_text() for label in ax.get_xticklabels()] == list(Xs)
