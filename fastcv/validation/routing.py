"""Share out `params` among the estimator, the splitter and the scorer."""

from dataclasses import dataclass
from typing import Any

from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from fastcv import _sklearn


@dataclass(frozen=True)
class Routed:
    """The keywords for each method."""

    fit: dict[str, Any]
    split: dict[str, Any]
    score: dict[str, Any]


def route_params(
    caller: str, params: dict[str, Any], groups: Any, *, estimator: Any, splitter: Any, scorer: Any
) -> Routed:
    """Follow the consumers' requests if metadata routing is on. Otherwise `fit` gets everything."""
    if not _sklearn.routing_enabled():
        return Routed(params, {"groups": groups}, {})
    consumers = {
        "fit": ("estimator", estimator),
        "split": ("splitter", splitter),
        "score": ("scorer", scorer),
    }
    router = MetadataRouter(owner=caller)
    for method, (role, consumer) in consumers.items():
        mapping = MethodMapping().add(caller="fit", callee=method)
        router.add(method_mapping=mapping, **{role: consumer})
    try:
        routed = process_routing(router, "fit", **params)
    except UnsetMetadataPassedError as error:
        # A router must name a method, but the caller is a function.
        error.args = (str(error).replace(f"{caller}.fit", caller),)
        raise
    return Routed(**{method: dict(routed[role][method]) for method, (role, _) in consumers.items()})
