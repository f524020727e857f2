"""Metrics computed by kernels, and functions that recognise which scorers they can replace."""

from fastcv.metrics.by_group import ByGroup
from fastcv.metrics.class_columns import ClassColumns
from fastcv.metrics.defined import RANKING_METRICS, Condition
from fastcv.metrics.families import (
    ClassMetric,
    FoldScores,
    OnClasses,
    RankingMetric,
    RegressionMetric,
    Rows,
    count_classes,
)
from fastcv.metrics.names import check_scoring, resolved
from fastcv.metrics.probabilities import MulticlassAuc, ProbabilityMetric
from fastcv.metrics.replay import NoFeatures, Replay, methods_read
from fastcv.metrics.scorers import (
    Metric,
    Scoring,
    default_scoring,
    is_several,
    is_unitless,
    recognise_scorer,
    scoring_by_function,
    spelt_out,
    takes_weights,
)
from fastcv.metrics.stand_ins import on_kernels
from fastcv.metrics.thresholds import ThresholdCurve
