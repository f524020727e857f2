"""Encode group and class labels from any container as integer codes, in sorted order."""

from fastcv.data.labels.containers import encode
from fastcv.data.labels.crosstab import Crosstab, crosstab
from fastcv.data.labels.table import Labels
