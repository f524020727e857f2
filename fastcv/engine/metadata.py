"""Share out `params` among the estimator, the splitter and the scorer."""

from dataclasses import dataclass, field
from typing import Any

from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from fastcv._compat.inputs import routing_enabled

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
    if not routing_enabled():
        return Routed(params, {"groups": groups}, {}, params)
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
    """Like `route_params`, for callers that take `groups` even with metadata routing on.

    The groups then go to whichever consumers request them.
    """
    if groups is not None and routing_enabled():
        requests = ((get_routing_for_object(callee), method) for method, callee in callees.items())
        params = {name: value for name, value in (params or {}).items() if name != "groups"}
        if any(request.consumes(method, ["groups"]) for request, method in requests):
            params["groups"] = groups
    return route_params(caller, params, groups, **callees)
