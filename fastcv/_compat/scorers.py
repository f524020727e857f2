"""The insides of scikit-learn's scorers."""

from collections.abc import Callable, Iterable
from copy import copy
from functools import partial
from inspect import signature
from typing import Any

from sklearn import config_context, get_config
from sklearn.utils.metadata_routing import get_routing_for_object, process_routing

from fastcv._compat import optional, required
from fastcv._compat.inputs import routing_enabled

_Scorer = required("sklearn.metrics._scorer._Scorer")
_MultimetricScorer = required("sklearn.metrics._scorer._MultimetricScorer")
PassthroughScorer = required("sklearn.metrics._scorer._PassthroughScorer")
CurveScorer = optional("sklearn.metrics._scorer._CurveScorer")
get_response_values = required("sklearn.utils._response._get_response_values")
_AUTO_REQUESTS = "enable_metadata_auto_requests"


def named_scorers(scorer: Any) -> dict[str, Any]:
    """The members of a set of scorers, or a lone one under the name "score"."""
    return scorer._scorers if type(scorer) is _MultimetricScorer else {"score": scorer}


def unwrapped(scorer: Any) -> Any:
    """The dict of a set of scorers, or a lone one as it is."""
    return scorer._scorers if type(scorer) is _MultimetricScorer else scorer


def reads_only_outputs(scorer: Any) -> bool:
    """Whether scoring a pipeline is the same as scoring its last step on the others' output."""
    members = named_scorers(scorer).values()
    return not routing_enabled() and all(type(s) in (_Scorer, PassthroughScorer) for s in members)


def scorer_calls(scorer: Any, params: dict[str, Any]) -> dict[str, Callable[..., Any]]:
    """Each of `named_scorers`, bound to the keywords that metadata routing sends it."""
    if not params:
        return named_scorers(scorer)
    if type(scorer) is not _MultimetricScorer:
        return {"score": partial(scorer, **params)}
    routed = process_routing(scorer, "score", **params)
    return {name: partial(member, **routed[name].score) for name, member in scorer._scorers.items()}


def explicit_requests(scorer: Any, names: Iterable[str]) -> set[str]:
    """Return those of `names` that the user has made the scorer request.

    Since scikit-learn 1.10 a scorer also makes requests by itself, and those are left out.
    """
    if not routing_enabled():
        return set()
    with config_context(**dict.fromkeys(get_config().keys() & {_AUTO_REQUESTS}, False)):
        return set(get_routing_for_object(scorer).consumes("score", names))


def map_scorers(scorer: Any, function: Callable[[Any], Any]) -> Any:
    """Apply a function to a lone scorer, or to each member in a copy of a set."""
    if type(scorer) is not _MultimetricScorer:
        return function(scorer)
    twin = copy(scorer)
    twin._scorers = {name: function(member) for name, member in scorer._scorers.items()}
    return twin


def with_metric(scorer: Any, function: Callable[..., Any]) -> Any:
    """A copy of a `make_scorer` scorer with another metric and the same positive label."""
    twin = copy(scorer)
    if (pos_label := scorer._get_pos_label()) is not None:
        twin._kwargs = {**scorer._kwargs, "pos_label": pos_label}
    twin._score_func = function
    return twin


def with_classes(scorer: Any, classes: Any) -> Any:
    """A scorer that knows which class each column is for, if it reads columns and can be told."""
    if type(scorer) is not _Scorer or scorer._response_method == "predict" or classes is None:
        return scorer
    if "labels" not in signature(scorer._score_func).parameters:
        return scorer
    twin = copy(scorer)
    twin._kwargs = {"labels": classes, **scorer._kwargs}
    return twin


def scorer_essence(scorer: Any) -> list[Any]:
    """What decides the scores, in a form that does not depend on scikit-learn's classes."""
    return [
        (name, None if type(member) is PassthroughScorer else scorer_parts(member) or member)
        for name, member in named_scorers(scorer).items()
    ]


def scorer_parts(scorer: Any) -> tuple[Any, int, dict[str, Any], Any, Any] | None:
    """The metric, sign, keywords, response method and positive label of a `make_scorer` scorer."""
    if type(scorer) is not _Scorer:
        return None
    function, method = scorer._score_func, scorer._response_method
    return function, scorer._sign, scorer._kwargs, method, scorer._get_pos_label()


def passed_through_to(scorer: Any) -> Any:
    """The estimator for whose own `score` a scorer was made, or None for any other scorer."""
    return scorer._estimator if type(scorer) is PassthroughScorer else None
