"""Recognise an estimator or a pipeline, and read the user's data for its solver."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import is_classifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array
from sklearn.utils.validation import FLOAT_DTYPES

from fastcv._compat.inputs import num_samples
from fastcv.data.folds import take_rows
from fastcv.models import budget
from fastcv.models.base import Model
from fastcv.models.data import Data, Targets, UnsupportedError, read_row_weights
from fastcv.models.hints import nearest
from fastcv.models.parameters import (
    check_parameters,
    check_unpatched,
    has_known_parameters,
    is_narrow_float,
    split_steps,
)
from fastcv.models.params_key import params_key
from fastcv.models.pipeline.fast import Scaling
from fastcv.models.pipeline.planning import FAST_FORMS, plan_stages
from fastcv.models.pipeline.probe import steps_may_draw
from fastcv.models.pipeline.stage import Stage
from fastcv.models.registry import FAMILIES
from fastcv.models.tables import check_sizes, is_by_column, read_table

_BY_TYPE = {kind: family for family in FAMILIES for kind in family.supported_params}


@dataclass(frozen=True)
class PipelineSpec:
    """A model, and the steps that lead to it, without any scaler that it absorbs."""

    preprocessing: Sequence[Any]
    model: Model

    @classmethod
    def of(cls, estimator: Any) -> "PipelineSpec":
        """Raises `UnsupportedError` unless a family takes the last step."""
        *preprocessing, last = split_steps(estimator)
        if (family := _BY_TYPE.get(type(last))) is None:
            raise UnsupportedError(nearest(last, _BY_TYPE))
        family = family.family_for(last)
        check_parameters(last, family.supported_params[type(last)])
        check_unpatched(last)
        is_scaled = bool(preprocessing) and type(preprocessing[-1]) is StandardScaler
        is_absorbed = is_scaled and family.absorbs_scaler(last)
        if is_absorbed and has_known_parameters(preprocessing[-1], Scaling.supported_params):
            check_unpatched(preprocessing[-1])
            return cls(preprocessing[:-1], family(last, preprocessing[-1]))
        return cls(preprocessing, family(last))

    def with_last(self, last: Any) -> "PipelineSpec":
        """The same with another last step of the same class. The others need no second check."""
        family = _BY_TYPE[type(last)].family_for(last)
        check_parameters(last, family.supported_params[type(last)])
        if family.absorbs_scaler(last) != self.model.absorbs_scaler(self.model.estimator):
            return PipelineSpec.of(make_pipeline(*self.steps[:-1], last))
        return PipelineSpec(self.preprocessing, family(last, self.model.scaler))

    @property
    def steps(self) -> list[Any]:
        scaler = [] if self.model.scaler is None else [self.model.scaler]
        return [*self.preprocessing, *scaler, self.model.estimator]

    @property
    def estimator(self) -> Any:
        """An estimator that makes the same fit."""
        return make_pipeline(*self.steps) if len(self.steps) > 1 else self.model.estimator

    @property
    def has_real_steps(self) -> bool:
        """Whether some step has no kernel, so that it is fitted by its own code."""
        return not all(type(step) in FAST_FORMS for step in self.preprocessing)

    @property
    def keeps_width(self) -> bool:
        """Whether the model gets about as many features as X has."""
        return all(type(step) in (StandardScaler, SimpleImputer) for step in self.preprocessing)

    @property
    def name(self) -> str:
        return " + ".join(type(step).__name__ for step in self.steps)

    @property
    def may_draw(self) -> bool:
        """Whether a real fit may draw from a global generator."""
        return self.model.draws or steps_may_draw(self.preprocessing)

    @cached_property
    def batch_key(self) -> Hashable:
        """Equal for candidates that one solver can fit together."""
        return params_key(self.steps[:-1]), self.model.batch_key

    def _targets(self, y: Any) -> Targets:
        if isinstance(y, Targets):
            return y
        if is_classifier(self.model.estimator):
            return Targets.of_classes(y, self.model.class_weight)
        targets = Targets.of_numbers(y)
        check_sizes(np.abs(targets.values).max(axis=1))
        return targets

    def read(
        self, X: Any, y: Any, params: Sequence[dict[str, Any]], *, keeps_index: bool
    ) -> tuple[list[Stage], Data, bool]:
        """The stages before the model, their data, and whether the real model works in float32.

        `y` may be the `Targets` of an earlier call, and `params` is each step's keywords for `fit`.
        """
        model, n_rows, tags = self.model, num_samples(X), self.model.input_tags
        targets = replace(self._targets(y), keeps_index=keeps_index)
        weights = self._weights(params, n_rows)
        stages = plan_stages(self.preprocessing, X, targets, passes_gaps=tags.nan)
        if stages and stages[0].takes_containers:
            data = Data(X, targets, *weights)
        elif tags.sparse and issparse(X) and not stages:
            read_table(X.tocsr().data[:, np.newaxis], has_gaps=tags.nan)
            data = Data(X.tocsr().astype(np.float64), targets, *weights, X.dtype)
        else:
            has_gaps = stages[0].fills_gaps if stages else tags.nan
            keeps_type = tags.float32 == "narrows" and not stages
            table, dtype = read_table(X, has_gaps=has_gaps, keeps_type=keeps_type)
            # Containers differ in how they store the rows that a step takes from them as floats.
            rows = take_rows(X, np.array([0, n_rows - 1, 0]))
            some = check_array(rows, dtype=FLOAT_DTYPES, ensure_all_finite=False)
            data = Data(table, targets, *weights, dtype, is_by_column(some))
        model.check(data)
        is_narrow = (stages[-1].dtype if stages else data.dtype) == np.float32
        if is_narrow and tags.float32 == "unstable":
            raise UnsupportedError(
                f"In float32, rounding decides where {type(model.estimator).__name__} stops. X in "
                "float64 is fast, though it may give a slightly different model."
            )
        shape = n_rows, stages[-1].width if stages else data.X.shape[1]
        budget.require_room(model.workspace(*shape), *shape)
        return stages, data, is_narrow and tags.float32 == "close"

    def _weights(self, params: Sequence[dict[str, Any]], n_rows: int) -> tuple[Any, Any]:
        """The `sample_weight` of the model and of its scaler."""
        weights, accepted = [], self.model.input_tags.sample_weight
        for place, (step, keywords) in enumerate(zip(self.steps, params, strict=False)):
            takes = accepted != "none" and place >= len(self.preprocessing)
            if unknown := keywords.keys() - ({"sample_weight"} if takes else set()):
                raise UnsupportedError(
                    f"The solver takes no parameter for {type(step).__name__}'s fit"
                    f"{' but sample_weight' * takes}, and got {min(unknown)}."
                )
            weights.append(read_row_weights(given := keywords.get("sample_weight"), n_rows))
            if accepted == "float64" and is_narrow_float(given):
                raise UnsupportedError("This solver needs sample_weight in float64.")
        if not weights:
            return None, None
        return weights[-1], None if self.model.scaler is None else weights[-2]
