"""Metrics on kernels, and the recognition of the scorers that they stand in for."""

from fastcv.metrics.families import ClassMetric, FoldScores, Metric, RankingMetric, RegressionMetric
from fastcv.metrics.scorers import Scoring, recognise_scorer
from fastcv.metrics.stand_ins import on_kernels

__all__ = [
    "ClassMetric",
    "FoldScores",
    "Metric",
    "RankingMetric",
    "RegressionMetric",
    "Scoring",
    "on_kernels",
    "recognise_scorer",
]
