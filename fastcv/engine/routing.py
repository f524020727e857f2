"""Share out `params` among the estimator, the splitter and the scorer."""

from dataclasses import dataclass, field
from typing import Any

from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.feature_selection import RFECV
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from fastcv import _sklearn

_ROLES = {"fit": "estimator", "partial_fit": "estimator", "split": "splitter", "score": "scorer"}


@dataclass(frozen=True)
class Routed:
    """The keywords for each method."""

    fit: dict[str, Any]
    split: dict[str, Any] = field(default_factory=dict)
    score: dict[str, Any] = field(default_factory=dict)
    partial_fit: dict[str, Any] = field(default_factory=dict)


def route_params(caller: str, params: dict[str, Any] | None, groups: Any, **callees: Any) -> Routed:
    """Follow the consumers' requests if metadata routing is on. Otherwise `fit` gets everything.

    `callees` names each method that will be called, with the object that has it, or None.
    """
    params = params or {}
    if not _sklearn.routing_enabled():
        inner = {} if groups is None else dict.fromkeys(_inner_groups(callees["fit"]), groups)
        return Routed(inner | params, {"groups": groups}, {}, params)
    callees = {method: consumer for method, consumer in callees.items() if consumer is not None}
    router = MetadataRouter(owner=caller)
    consumers = {_ROLES[method]: consumer for method, consumer in callees.items()}
    for role, consumer in consumers.items():
        mapping = MethodMapping()
        for method in (method for method in callees if _ROLES[method] == role):
            mapping.add(caller="fit", callee=method)
        router.add(method_mapping=mapping, **{role: consumer})
    try:
        routed = process_routing(router, "fit", **params)
    except UnsetMetadataPassedError as error:
        # A router must name a method, but the caller is a function.
        error.args = (str(error).replace(f"{caller}.fit", caller),)
        raise
    return Routed(**{method: dict(routed[_ROLES[method]][method]) for method in callees})


def route_grouped(
    caller: str, params: dict[str, Any] | None, groups: Any, **callees: Any
) -> Routed:
    """The same where `groups` is an argument even with routing on: it goes to whoever asks."""
    if groups is not None and _sklearn.routing_enabled():
        requests = ((get_routing_for_object(own), method) for method, own in callees.items())
        params = {name: value for name, value in (params or {}).items() if name != "groups"}
        if any(request.consumes(method, ["groups"]) for request, method in requests):
            params["groups"] = groups
    return route_params(caller, params, groups, **callees)


def inner_searches(estimator: Any) -> dict[str, Any]:
    """The searches that an estimator's `fit` passes keywords to, by the prefix of those."""
    if isinstance(estimator, Pipeline):
        return {
            f"{name}__{prefix}": search
            for name, step in estimator.steps
            for prefix, search in inner_searches(step).items()
        }
    if isinstance(estimator, TransformedTargetRegressor):
        return inner_searches(getattr(estimator, "regressor_", estimator.regressor))
    return {"": estimator} if isinstance(estimator, _sklearn.BaseSearchCV | RFECV) else {}


def wants_groups(cv: Any) -> bool:
    return bool(get_routing_for_object(cv).consumes("split", ["groups"]))


def _inner_groups(estimator: Any) -> list[str]:
    """The keywords by which searches that split by group would get their groups."""
    searches = inner_searches(estimator).items()
    return [f"{prefix}groups" for prefix, search in searches if wants_groups(search.cv)]
