"""Turn group and class labels, however they are held, into codes in sorted order."""

from fastcv.labels.containers import encode
from fastcv.labels.crosstab import Crosstab, crosstab
from fastcv.labels.table import Labels

__all__ = ["Crosstab", "Labels", "crosstab", "encode"]
