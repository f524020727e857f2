import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import ndimage, sparse, stats
from sklearn.linear_model import Ridge, RidgeClassifier

from fastcv import permutation_map
from fastcv.permutation import maps
from fastcv.permutation.clusters import Clustering, read_adjacency

rng = np.random.default_rng(0)
Y = np.arange(40) % 2
EFFECT = np.pad(np.full((2, 2), 0.9), ((1, 1), (1, 2)))
GRID = rng.normal(size=(40, 3, 4, 5)) + np.multiply.outer(Y, EFFECT)[:, np.newaxis]


def mapped(Xs=GRID, **options):
    options = {"n_permutations": 59, "random_state": 0, "keep_null": True, "cv": 2} | options
    return permutation_map(RidgeClassifier(), Xs, Y, **{"scoring": "roc_auc"} | options)


def with_observed(found):
    return np.concatenate([found.null_scores, found.scores[np.newaxis]])


def zscores(found):
    return stats.zscore(with_observed(found))


def masses(statistic, level):
    labels, _ = ndimage.label(statistic > level)
    return np.bincount(labels.ravel(), statistic.ravel())[labels] * (labels > 0)


def enhanced(statistic, step=0.002):
    total = np.zeros(statistic.shape)
    for height in np.arange(step / 2, statistic.max(), step):
        labels, _ = ndimage.label(statistic > height)
        total += np.bincount(labels.ravel())[labels] ** 0.5 * (labels > 0) * height**2 * step
    return total


def share_reaching(statistics):
    """The last of the maps is the observed one."""
    maxima = statistics.max(axis=(1, 2))
    return np.mean(maxima[:, np.newaxis, np.newaxis] >= statistics[-1] - 1e-9, axis=0)


def test_minp():
    found = mapped(correction="minp")
    scores = with_observed(found)
    hits = np.sum(scores[:, np.newaxis] >= scores - 1e-12, axis=0)
    np.testing.assert_array_equal(found.pvalues, hits[-1] / 60)
    np.testing.assert_array_equal(found.pvalues_corrected, share_reaching(-hits))


def test_fdr():
    found = mapped(correction="fdr")
    pvalues = found.pvalues.ravel()
    scaled = pvalues * 20 / stats.rankdata(pvalues, "max")
    expected = [min(1, scaled[pvalues >= pvalue].min()) for pvalue in pvalues]
    np.testing.assert_allclose(found.pvalues_corrected.ravel(), expected)


@pytest.mark.parametrize("level", [None, 0.5])
def test_clusters(level):
    found = mapped(correction="cluster", cluster_threshold=level)
    expected = np.array([masses(statistic, level or 1.645) for statistic in zscores(found)])
    np.testing.assert_allclose(found.zscores, zscores(found)[-1])
    np.testing.assert_array_equal(found.pvalues_corrected, share_reaching(expected))
    assert sum(cluster.size for cluster in found.clusters) == np.count_nonzero(expected[-1])
    for cluster in found.clusters:
        np.testing.assert_allclose(expected[-1][cluster.places], cluster.mass)
        assert set(found.pvalues_corrected[cluster.places]) == {cluster.pvalue}
    assert (found.clusters[0].pvalue, found.clusters[0].mass) == (
        1 / 60,
        pytest.approx(expected[-1].max()),
    )
    assert "a cluster of" in str(found)


def test_tfce():
    found = mapped(correction="tfce")
    np.testing.assert_allclose(found.tfce, enhanced(found.zscores), rtol=0.005, atol=1e-3)
    clustering = Clustering(read_adjacency(None, (4, 5), has_free_axis=False), 0.0, is_tfce=True)
    expected = clustering.enhance(zscores(found).reshape(60, -1))[0].reshape(60, 4, 5)
    np.testing.assert_array_equal(found.pvalues_corrected, share_reaching(expected))
    assert np.median(found.pvalues_corrected[EFFECT > 0]) <= 0.05


def test_an_adjacency_for_all_places_or_for_one_axis():
    grid = read_adjacency(None, (4, 5), has_free_axis=False)
    expected = mapped(correction="tfce").tfce
    for adjacency in (
        sparse.triu(grid + sparse.eye_array(20)),
        np.eye(5, k=-1),
        sparse.eye(4, k=1),
    ):
        np.testing.assert_allclose(mapped(correction="tfce", adjacency=adjacency).tfce, expected)
    apart = mapped(correction="cluster", adjacency=sparse.csr_array((20, 20)))
    assert {cluster.size for cluster in apart.clusters} == {1}


def test_clusters_of_regions_with_several_metrics():
    regions = {name: GRID[:, :, 1, place] for place, name in enumerate("abcde")}
    found = mapped(
        regions, correction="cluster", adjacency=np.eye(5, k=1), scoring=["roc_auc", "f1"]
    )
    assert found.clusters["roc_auc"][0].places[:2] == ["b", "c"]
    assert found.null_scores["f1"]["a"].shape == (59,)
    assert "(b, c" in str(found)


def test_an_exact_test_keeps_the_observed_scores_last():
    found = permutation_map(Ridge(), GRID[:6], Y[:6], cv=2, keep_null=True, correction="minp")
    assert found.exact
    np.testing.assert_array_equal(found.null_scores[-1], found.scores)
    np.testing.assert_array_equal(found.null_scores.max(axis=(1, 2)), found.null_maxima)


def test_the_null_is_not_kept_unless_asked():
    assert mapped(correction="tfce", keep_null=False).null_scores is None


def test_unlike_nulls_bring_a_warning_that_names_minp():
    y, noise = (
        np.random.default_rng(1).normal(size=100),
        np.random.default_rng(2).normal(size=(100, 61)),
    )
    regions = {"wide": noise[:, 1:] + 0.17 * y[:, np.newaxis], "narrow": noise[:, :1]}
    options = {"n_permutations": 199, "random_state": 0}
    with pytest.warns(UserWarning, match='correction="minp"'):
        found = permutation_map(Ridge(), regions, y, **options)
    assert "minp" in found.method
    corrected = permutation_map(Ridge(), regions, y, correction="minp", **options).pvalues_corrected
    assert corrected["wide"] <= 0.05 < found.pvalues_corrected["wide"]
    assert "Warning" not in mapped(n_permutations=199).method


def test_minp_warns_if_it_cannot_reach_significance():
    with pytest.warns(UserWarning, match="Raise n_permutations"):
        mapped(correction="minp", n_permutations=99)


def test_too_large_a_null_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(maps, "Run", None)
    with pytest.raises(ValueError, match="at most 13,421,772 permutations"):
        mapped(correction="cluster", keep_null=False, n_permutations=10**8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"adjacency": np.eye(20)}, "adjacency needs"),
        ({"correction": "tfce", "cluster_threshold": 2}, "cluster_threshold needs"),
        ({"correction": "tfce", "adjacency": np.eye(7)}, "each of the 20 places"),
        ({"correction": "tfce", "neighborhoods": [[0], [1]]}, "need `adjacency`"),
        ({"correction": "holm"}, "'correction' parameter"),
    ],
)
def test_arguments_that_do_not_fit(options, message):
    with pytest.raises(ValueError, match=message):
        mapped(**options)


def test_an_image_outlines_what_is_significant():
    found, ax = mapped(correction="cluster"), Figure().subplots()
    found.plot(ax, times=(np.arange(4) / 10, np.arange(5)))
    mesh, across, upright = ax.collections
    np.testing.assert_array_equal(mesh.get_array(), found.scores)
    is_found = np.pad(found.pvalues_corrected <= 0.05, 1)
    assert len(across.get_segments()) == np.diff(is_found, axis=0).sum() > 0
    assert len(upright.get_segments()) == np.diff(is_found, axis=1).sum()
    with pytest.raises(ValueError, match="4 or 5 values"):
        found.plot(ax, times=np.arange(3))


@pytest.mark.parametrize("Xs", [GRID[:, :, 0], GRID[:, :, :1], GRID.reshape(40, 3, 2, 2, 5)])
def test_scores_alone_can_be_drawn(Xs):
    ax = mapped(Xs, n_permutations=0).plot(Figure().subplots())
    assert len(ax.lines) + len(ax.collections) == 1
