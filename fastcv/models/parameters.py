"""Take a pipeline apart, and make sure that every parameter of a step is understood."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from fastcv._compat.estimators import (
    has_callbacks,
    pipeline_fit_params,
    validate_estimator,
    validate_steps,
)
from fastcv._compat.patches import replaced_method, wrapped_fit
from fastcv._compat.pipelines import is_pipeline
from fastcv.models.data import UnsupportedError
from fastcv.models.hints import remedy
from fastcv.models.params_key import lasting_key
from fastcv.models.passed import Passed

# In a table of known parameters: every valid value is either followed or makes no difference.
ANY = object()

_PIPELINE = {
    "steps": ANY,
    "memory": (None,),
    "verbose": (False,),
    # The default names only parameters of `fit` that no solver takes.
    "transform_input": (Pipeline([]).transform_input, None),
}
_checked = Passed()


def split_steps(estimator: Any) -> list[Any]:
    """The steps that do something, with nested pipelines opened. The last one may be idle."""
    if not is_pipeline(estimator):
        return [estimator]
    check_parameters(estimator, _PIPELINE)
    check_unpatched(estimator)
    if wrapped_fit(Pipeline):
        raise UnsupportedError(
            "Pipeline.fit has been wrapped by other code, which a solver would skip."
        )
    try:
        validate_steps(estimator)
    except (TypeError, ValueError) as error:
        raise UnsupportedError(str(error)) from None
    steps = [inner for _, step in estimator.steps for inner in split_steps(step)]
    *preprocessing, last = steps or [None]
    return [*(step for step in preprocessing if step is not None and step != "passthrough"), last]


def params_by_step(estimator: Any, params: dict[str, Any]) -> list[dict[str, Any]]:
    """The keywords that each of `split_steps` gets for `fit`. What a pipeline refuses raises."""
    if not is_pipeline(estimator):
        return [params]
    steps = [(name, step) for name, step in estimator.steps if step not in (None, "passthrough")]
    routed = pipeline_fit_params(estimator, params)
    return [part for name, step in steps for part in params_by_step(step, routed[name])]


def check_parameters(estimator: Any, known: dict[str, Any]) -> None:
    """Decline an estimator unless a solver knows the value of each of its parameters."""
    kind, key = type(estimator).__name__, lasting_key(estimator)
    if _checked.get(key) is known:
        return
    if has_callbacks(estimator):
        raise UnsupportedError(f"{kind} has callbacks, which need real fits.")
    try:
        validate_estimator(estimator)
    except (TypeError, ValueError) as error:
        raise UnsupportedError(str(error)) from None
    for name, value in estimator.get_params(deep=False).items():
        values = known.get(name, ())
        if values is not ANY and not (_is_comparable(value) and value in values):
            raise UnsupportedError(f"{kind}({name}={value!r}) has no solver{remedy(name, values)}.")
        if is_narrow_float(value):
            raise UnsupportedError(
                f"{kind}'s {name} is a float of under 64 bits, which narrows the arithmetic that "
                "it enters. A Python float is fast."
            )
    _checked.put(key, known)


def check_unpatched(estimator: Any, *, inside: bool = False) -> None:
    """Decline an estimator whose class has had a method replaced.

    A probe fit can allow a wrapper around `fit`, but not if the estimator is `inside` another.
    """
    kind = type(estimator)
    if method := replaced_method(kind) or (inside and wrapped_fit(kind) and f"{kind.__name__}.fit"):
        raise UnsupportedError(
            f"{method} has been replaced by other code, which a solver would skip."
        )


def has_wrapped_fit(estimator: Any) -> bool:
    """Whether other code has wrapped the `fit` of the estimator's class, or of a step's."""
    return any(wrapped_fit(type(step)) for step in split_steps(estimator))


def is_narrow_float(value: Any) -> bool:
    """Whether a number, or some number in a list or an array, is a float32 or a float16."""
    if isinstance(value, list | tuple):
        return any(map(is_narrow_float, value))
    return hasattr(value, "__array__") and np.asarray(value).dtype in (np.float32, np.float16)


def has_known_parameters(estimator: Any, known: dict[str, Any]) -> bool:
    try:
        check_parameters(estimator, known)
    except UnsupportedError:
        return False
    return True


def _is_comparable(value: Any) -> bool:
    """Whether `==` gives one answer, and not an array of them."""
    return isinstance(value, tuple) or np.ndim(value) == 0
