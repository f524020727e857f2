"""Find what makes a split's score too good to be true."""

from fastcv.assessment.checks.findings import Finding, SplitCheck
from fastcv.assessment.checks.run import check_design, check_splits

__all__ = ["Finding", "SplitCheck", "check_design", "check_splits"]
