"""Scores, clusters and TFCE beside those of nilearn and MNE."""

import numpy as np
import pytest
from sklearn import model_selection as ms
from sklearn.linear_model import RidgeClassifier
from sklearn.naive_bayes import GaussianNB

from fastcv import permutation_map
from tests.parity import counted_refits

mne = pytest.importorskip("mne")
nibabel = pytest.importorskip("nibabel")
decoding = pytest.importorskip("nilearn.decoding")

rng = np.random.default_rng(0)
Y, RUNS = np.arange(48) % 2, np.arange(48) // 12
EPOCHS = rng.normal(size=(48, 3, 5, 6)) + Y[:, None, None, None] * (rng.random((5, 6)) < 0.4)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_searchlight_has_nilearns_scores():
    volumes, cv = rng.normal(size=(3, 3, 4, 48)) + Y / 3, ms.LeaveOneGroupOut()
    mask = nibabel.Nifti1Image(np.ones((3, 3, 4), np.int8), np.eye(4))
    peer = decoding.SearchLight(mask, radius=1.1, estimator=GaussianNB(), cv=cv)
    peer.fit(nibabel.Nifti1Image(volumes, np.eye(4)), Y, groups=RUNS)
    voxels = np.argwhere(np.ones((3, 3, 4)))
    spheres = np.linalg.norm(voxels[:, np.newaxis] - voxels, axis=2) <= 1.1
    options = {"cv_groups": RUNS, "neighborhoods": spheres, "n_permutations": 0}
    with counted_refits(GaussianNB()) as fits:
        found = permutation_map(GaussianNB(), volumes.reshape(36, 48).T, Y, **options)
    np.testing.assert_array_equal(found.scores.reshape(3, 3, 4), peer.scores_)
    assert len(fits) == 4


def test_generalisation_has_mnes_scores():
    epochs, model = EPOCHS[..., 0], RidgeClassifier()
    peer = mne.decoding.GeneralizingEstimator(model, scoring="roc_auc", verbose=False)
    expected = mne.decoding.cross_val_multiscore(peer, epochs, Y, cv=3, verbose=False)
    options = {"cv": 3, "scoring": "roc_auc", "generalize": True, "n_permutations": 0}
    found = permutation_map(model, epochs, Y, **options)
    np.testing.assert_allclose(found.scores, expected.mean(axis=0), atol=1e-15)


def by_mne(zscores, threshold, adjacency):
    """MNE's statistic and clusters, where its own statistic is made to be ours."""
    return mne.stats.permutation_cluster_test(
        [np.zeros((2, *zscores.shape))] * 2,
        threshold,
        n_permutations=1,
        tail=1,
        stat_fun=lambda *_: zscores.ravel(),
        adjacency=adjacency,
        out_type="mask",
        verbose=False,
    )[:2]


@pytest.mark.parametrize("is_a_grid", [True, False])
def test_clusters_and_tfce_are_mnes(is_a_grid):
    ring = np.roll(np.eye(6), 2, axis=0) + np.roll(np.eye(6), -2, axis=0)
    adjacency = None if is_a_grid else mne.stats.combine_adjacency(5, ring)
    options = {"adjacency": adjacency, "n_permutations": 50, "random_state": 0}
    found = permutation_map(RidgeClassifier(), EPOCHS, Y, correction="cluster", **options)
    _, masks = by_mne(found.zscores, 1.645, adjacency)
    expected = {frozenset(np.flatnonzero(mask)): found.zscores[mask].sum() for mask in masks}
    assert len(expected) == len(found.clusters) > 1
    for cluster in found.clusters:
        places = frozenset(np.ravel_multi_index(cluster.places, (5, 6)))
        assert cluster.mass == pytest.approx(expected[places])
    found = permutation_map(RidgeClassifier(), EPOCHS, Y, correction="tfce", **options)
    enhanced, _ = by_mne(found.zscores, {"start": 0, "step": 0.002}, adjacency)
    np.testing.assert_allclose(found.tfce, enhanced, rtol=0.003, atol=0.003)
