"""Recognise an estimator or a pipeline, and read the user's data for its solver."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import is_classifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array, get_tags
from sklearn.utils.validation import FLOAT_DTYPES

from fastcv._compat.inputs import is_plain_array
from fastcv._compat.pipelines import is_sampler, pipeline_of
from fastcv.data.folds import count_rows, take_rows
from fastcv.models import budget
from fastcv.models.base import Model
from fastcv.models.data import Data, Targets, UnsupportedError, read_row_weights
from fastcv.models.hints import nearest
from fastcv.models.one_vs_rest import around
from fastcv.models.parameters import (
    check_parameters,
    check_unpatched,
    has_known_parameters,
    is_narrow_float,
    split_steps,
)
from fastcv.models.params_key import params_key
from fastcv.models.pipeline.fast import BY_COLUMN, Scaling
from fastcv.models.pipeline.planning import FAST_FORMS, plan_stages
from fastcv.models.pipeline.probe import OF_TEXT, steps_may_draw
from fastcv.models.pipeline.reshaping import flattened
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
        family, inner = _family_of(last)
        check_unpatched(last)
        if inner is not last:
            check_unpatched(inner, inside=True)
        if getattr(inner, "kernel", None) == "precomputed" and (
            preprocessing or not get_tags(estimator).input_tags.pairwise
        ):
            raise UnsupportedError("The solvers take a precomputed kernel with no steps before it.")
        is_scaled = bool(preprocessing) and type(preprocessing[-1]) is StandardScaler
        is_absorbed = is_scaled and family.absorbs_scaler(inner)
        if is_absorbed and has_known_parameters(preprocessing[-1], Scaling.supported_params):
            check_unpatched(preprocessing[-1])
            return cls(preprocessing[:-1], around(last, family(inner, preprocessing[-1])))
        return cls(preprocessing, around(last, family(inner)))

    def with_last(self, last: Any) -> "PipelineSpec | None":
        """The same with another last step of the same class, if the others need no second check."""
        family, inner = _family_of(last)
        if inner is not last or getattr(last, "kernel", None) == "precomputed":
            return None
        is_alike = family.absorbs_scaler(last) == self.model.absorbs_scaler(self.model.estimator)
        return (
            PipelineSpec(self.preprocessing, family(last, self.model.scaler)) if is_alike else None
        )

    @property
    def steps(self) -> list[Any]:
        scaler = [] if self.model.scaler is None else [self.model.scaler]
        return [*self.preprocessing, *scaler, self.model.estimator]

    @property
    def estimator(self) -> Any:
        """An estimator that makes the same fit."""
        return pipeline_of(self.steps)

    @property
    def has_real_steps(self) -> bool:
        """Whether some step is likely to be fitted by its own code."""
        kinds = {type(step) for step in self.preprocessing}
        return not (kinds <= FAST_FORMS.keys() or kinds <= set(OF_TEXT))

    @property
    def keeps_width(self) -> bool:
        """Whether the model gets about as many features as X has."""
        return all(type(step) in BY_COLUMN for step in self.preprocessing)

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
        self,
        X: Any,
        y: Any,
        params: Sequence[dict[str, Any]],
        stages: list[Stage] | None = None,
        *,
        keeps_index: bool,
    ) -> tuple[list[Stage], Data, bool]:
        """The stages before the model, their data, and whether the real model works in float32.

        `y` may be the `Targets` of an earlier call, and `params` is each step's keywords for `fit`.
        `stages` may be those of an earlier call on the same data.
        """
        model, n_rows, tags = self.model, count_rows(X), self.model.input_tags
        targets = replace(self._targets(y), keeps_index=keeps_index)
        weights = self._weights(params, n_rows)
        steps = self.preprocessing
        if steps and (flat := flattened(steps[0], X, targets)) is not None:
            X, steps = flat, steps[1:]
        if any(map(is_sampler, steps)) and not self._follows_samplers(targets, weights):
            raise UnsupportedError(
                "After a sampler, the solvers need a classifier with a seed and no sample_weight."
            )
        stages = plan_stages(steps, X, targets, tags) if stages is None else stages
        data = self.with_table(Data(X, targets, *weights), stages)
        model.check(data)
        is_narrow = (stages[-1].dtype if stages else data.dtype) == np.float32
        if is_narrow and tags.float32 == "unstable":
            raise UnsupportedError(
                f"In float32, rounding decides what {type(model.estimator).__name__} gives. X in "
                "float64 is fast, though it may give a slightly different model."
            )
        shape = n_rows, stages[-1].width if stages else data.X.shape[1]
        if not (stages[-1] if stages else data).is_sparse:
            budget.require_room(model.workspace(*shape), *shape)
        return stages, data, is_narrow and tags.float32 == "close"

    def with_table(self, data: Data, stages: Sequence[Stage]) -> Data:
        """The data with X in the form that the first stage, or else the model, takes."""
        X, tags = data.X, self.model.input_tags
        if stages and stages[0].takes_containers:
            return data
        if issparse(X):
            table, dtype = read_table(X, takes_sparse=tags.sparse and not stages)
            return replace(data, X=table, dtype=dtype)
        has_gaps = stages[0].fills_gaps if stages else tags.nan
        keeps_type = tags.float32 == "narrows" and not stages
        table, dtype = read_table(X, has_gaps=has_gaps, keeps_type=keeps_type)
        # Containers differ in how they store the rows that a step takes from them as floats.
        rows = take_rows(X, np.array([0, len(table) - 1, 0]))
        if not is_plain_array(rows, "f", 2):
            rows = check_array(rows, dtype=FLOAT_DTYPES, ensure_all_finite=False, copy=True)
            if tags.writes_to_copy and not (stages or rows.flags.writeable):
                raise UnsupportedError(
                    "The real estimator fails on pandas' boolean and nullable columns, whose copy "
                    "is read-only. X.astype(float) mends that."
                )
        return replace(data, X=table, dtype=dtype, by_column=is_by_column(rows))

    def _follows_samplers(self, targets: Targets, weights: tuple[Any, Any]) -> bool:
        """A model's draws are made ahead, and may depend on how many rows the sampler gives."""
        is_unseeded = self.model.draws and self.model.uses_draws
        return bool(targets.n_classes) and not is_unseeded and all(w is None for w in weights)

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


def _family_of(last: Any) -> tuple[type[Model], Any]:
    """The step itself, or the estimator inside a `OneVsRestClassifier`, after its family."""
    inner = last.estimator if type(last) is OneVsRestClassifier else last
    if (family := _BY_TYPE.get(type(inner))) is None:
        raise UnsupportedError(nearest(inner, _BY_TYPE))
    family = family.family_for(inner)
    check_parameters(inner, family.supported_params[type(inner)])
    return family, inner
