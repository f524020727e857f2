"""Trees, forests and gradient boosting, whose predictions are scikit-learn's to the last bit."""

from fastcv.models.trees.boosting import Boosting
from fastcv.models.trees.forest import Forest
