"""Ask what two simulated sets of biomarkers say of a diagnosis, beyond the patients' age."""

import sys

import numpy as np
import pandas as pd
from matplotlib import pyplot
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastcv


def simulate(effect):
    """240 patients at four sites, two visits each. The ill are older, and age moves each marker."""
    rng, patient = np.random.default_rng(0), np.arange(240).repeat(2)
    age, site = rng.normal(62, 10, 240), np.arange(240) % 4
    ill = 1 * ((age - 62) / 8 + site / 3 + rng.logistic(size=240) > 0.5)
    markers = rng.normal(size=(240, 10)) + (age / 15 + site / 4 + effect * ill)[:, np.newaxis]
    cohort = pd.DataFrame(markers[patient] + rng.normal(size=(480, 10)) / 2).add_prefix("marker ")
    return cohort.assign(patient=patient, site=site[patient], age=age[patient], ill=ill[patient])


def main(path):
    model = make_pipeline(StandardScaler(), RidgeClassifier())
    # Each fold leaves out a site, and whole patients trade labels inside their site.
    design = {"groups": "patient", "cv_groups": "site", "scoring": "roc_auc"}
    design |= {"n_permutations": 1999, "random_state": 0}
    figure, axes = pyplot.subplots(2, 2, figsize=(11, 5.6), sharex=True, layout="constrained")
    cohorts = {"Markers that follow only age": 0.0, "Markers that follow the illness too": 0.5}
    for (title, effect), panels in zip(cohorts.items(), axes, strict=True):
        cohort = simulate(effect)
        naive = fastcv.permutation_test(model, cohort.drop(columns="age"), "ill", **design)
        adjusted = fastcv.permutation_test(model, cohort, "ill", confounds="age", **design)
        print(title, naive, adjusted, "", sep="\n")
        naive.plot(panels[0]).set_title(f"{title}: age ignored", pad=28)
        adjusted.plot(panels[1]).set_title(f"{title}: age as a confound", pad=28)
    figure.savefig(path, dpi=100)
    print(f"The figure is in {path}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "multi-site-cohort.png")
