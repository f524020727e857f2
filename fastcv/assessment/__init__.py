"""Honest evaluation: reports, leakage checks, comparisons, a counted holdout, and history."""

from fastcv.assessment.checks import Finding, SplitCheck, check_splits
from fastcv.assessment.comparing import compare
from fastcv.assessment.comparison import Comparison
from fastcv.assessment.evaluate import cv_report
from fastcv.assessment.gap import LeakageGap, leakage_gap
from fastcv.assessment.history import History, read_history
from fastcv.assessment.holdout import Holdout
from fastcv.assessment.predictions import OutOfFold, out_of_fold
from fastcv.assessment.report import Report, Reports
from fastcv.assessment.split_plot import plot_splits
from fastcv.naming import publish

__all__ = [
    "Comparison",
    "Finding",
    "History",
    "Holdout",
    "LeakageGap",
    "OutOfFold",
    "Report",
    "Reports",
    "SplitCheck",
    "check_splits",
    "compare",
    "cv_report",
    "leakage_gap",
    "out_of_fold",
    "plot_splits",
    "read_history",
]


publish(globals())
