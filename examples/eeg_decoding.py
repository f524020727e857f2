"""Find when simulated EEG tells two stimuli apart, and whether one pattern lasts that long."""

import sys

import numpy as np
from matplotlib import pyplot
from scipy.ndimage import gaussian_filter1d
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastcv


def simulate():
    """Six runs of 32 trials on 32 channels: an early response, and a later one elsewhere."""
    rng, times = np.random.default_rng(0), np.arange(-100, 700, 20)
    runs, stimulus = np.arange(192) // 32, np.arange(192) % 2
    epochs = 2 * gaussian_filter1d(rng.normal(size=(192, 32, len(times))), 1)
    for peak, width, height in ((150, 40, 0.5), (420, 110, 0.4)):
        response = np.outer(rng.normal(size=32), height * np.exp(-(((times - peak) / width) ** 2)))
        epochs += stimulus[:, np.newaxis, np.newaxis] * response
    return epochs, stimulus, runs, times


def main(path):
    epochs, stimulus, runs, times = simulate()
    model = make_pipeline(StandardScaler(), RidgeClassifier())
    # Each fold leaves out a run, and labels are permuted inside each run.
    design = {"cv_groups": runs, "cv": fastcv.LeaveOneGroupOut(), "scoring": "roc_auc"}
    design |= {"correction": "cluster", "n_permutations": 999, "random_state": 0}
    over_time = fastcv.permutation_map(model, epochs, stimulus, **design)
    across_time = fastcv.permutation_map(model, epochs, stimulus, generalize=True, **design)
    print(over_time, across_time, sep="\n\n")

    figure, (left, right) = pyplot.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
    over_time.plot(left, times=times).set_xlabel("Time (ms)")
    across_time.plot(right, times=times).set(xlabel="Test time (ms)", ylabel="Training time (ms)")
    figure.savefig(path, dpi=100)
    print(f"\nThe figure is in {path}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "eeg-decoding.png")
