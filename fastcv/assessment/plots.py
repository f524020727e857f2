"""Plots of reports, comparisons and histories."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastcv.assessment.display import brief_moments, number
from fastcv.rendering import ACCENT, LITERAL, MAIN, MUTED, axes_for, legend_above, plain, wrapped

_MOST_LABELS, _MOST_DATES = 30, 5


def plot_report(report: Any, ax: Any) -> Any:
    [ax], mean, std = axes_for(ax), report.mean, report.std
    scores, is_pooled = report.by_fold["score"], report.protocol["score_by"] == "pooled"
    ax.plot(scores, "o", color=MAIN, label="fold", zorder=3)
    if np.isfinite(mean) and not is_pooled:
        ax.axhline(mean, color=MAIN, linewidth=1, label=f"mean {number(mean)}")
        band = f"± 1 std ({number(std)})"
        ax.axhspan(mean - std, mean + std, color=MAIN, alpha=0.15, linewidth=0, label=band)
    elif report.pooled_score is not None:
        pooled = f"pooled {number(report.pooled_score)}" + " (some folds are undefined)" * (
            not is_pooled
        )
        ax.axhline(report.pooled_score, color=MAIN, linewidth=1, label=pooled)
    if report.holdout_score is not None:
        ax.axhline(report.holdout_score, color=ACCENT, linestyle="--", label="holdout")
    ax.set_xlim(-0.5, len(scores) - 0.5)
    ax.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    if "test_from" in report.by_fold:
        places = range(0, len(scores), -(-len(scores) // _MOST_DATES))
        moments = brief_moments(np.append(report.by_fold["test_from"], report.by_fold["test_to"]))
        labels = [f"{moments[k]}\nto {moments[len(scores) + k]}" for k in places]
        ax.set_xticks(places, labels, fontsize="small", **LITERAL)
    ax.set_xlabel(wrapped(f"Fold of {report.label}", 70), **LITERAL)
    ax.set_ylabel(plain(report.metric), **LITERAL)
    legend_above(ax)
    return ax


def plot_comparison(comparison: Any, ax: Any) -> Any:
    reports = [comparison.reports[name] for name in comparison.ranking]
    [ax], best = axes_for(ax, height=max(1.8, 1.1 + 0.4 * len(reports))), reports[0]
    places, means = np.arange(len(reports)), [report.mean for report in reports]
    if comparison.ranked_by == "pooled_score":
        ax.plot([model.pooled_score for model in reports], places, "o", color=MAIN, label="pooled")
    else:
        band = {"color": MAIN, "alpha": 0.15, "linewidth": 0, "label": "within 1 std of the best"}
        ax.axvspan(best.mean - best.std, best.mean, **band)
        scores = np.concatenate([report.scores for report in reports])
        rows = places.repeat(len(best.scores))
        ax.plot(scores, rows, "|", color=MUTED, markersize=12, label="fold")
        stds = [report.std for report in reports]
        ax.errorbar(means, places, xerr=stds, fmt="o", color=MAIN, label="mean ± std")
    if comparison.corrected_score is not None:
        ax.plot(comparison.corrected_score, 0, "D", color=ACCENT, label="corrected", zorder=3)
    ax.set_yticks(places, [wrapped(name, 28) for name in comparison.ranking], **LITERAL)
    ax.set_ylim(len(reports) - 0.5, -0.5)
    ax.set_xlabel(plain(best.metric), **LITERAL)
    legend_above(ax)
    return ax


def plot_history(history: Sequence[Any], settings: Sequence[tuple[str, ...]], ax: Any) -> Any:
    """One panel for each metric, and one line for each of the `settings`."""
    if not history:
        raise ValueError("The history has no record to plot.")
    metrics = list(dict.fromkeys(setting[0] for setting in settings))
    axes = axes_for(ax, len(metrics), height=3.6)
    for panel, metric in zip(axes, metrics, strict=True):
        shown = [index for index, setting in enumerate(settings) if setting[0] == metric]
        for setting in dict.fromkeys(settings[index] for index in shown):
            points = [
                (place, history[index]["mean"], history[index]["std"])
                for place, index in enumerate(shown)
                if settings[index] == setting
            ]
            label = f"folds {plain(setting[2][:6])}"
            label += {"group": ", by group", "pooled": ", pooled"}.get(setting[1], "")
            panel.errorbar(*np.transpose(points), fmt="o-", capsize=3, label=label)
        places = range(0, len(shown), -(-len(shown) // _MOST_LABELS))
        records = [history[shown[place]] for place in places]
        labels = [plain(f"{record['label'][:30]} ({record['time'][:10]})") for record in records]
        panel.set_xticks(places, labels, rotation=30, ha="right", rotation_mode="anchor", **LITERAL)
        panel.set_xlim(-0.5, len(shown) - 0.5)
        panel.set_ylabel(f"{plain(metric)}, mean ± std", **LITERAL)
        legend_above(panel)
    return axes[0] if len(axes) == 1 else axes
