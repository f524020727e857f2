"""Speed up code that imports from scikit-learn and cannot be changed.

Nothing here imports NumPy or scikit-learn, since a script may have settings to make before them.
"""

import threading
from contextlib import ExitStack
from functools import partial

from fastcv.installing import stand_ins, workers
from fastcv.installing.imports import after_import
from fastcv.naming import publish

__all__ = ["install", "uninstall"]

_PATCHES = {
    "sklearn.model_selection": stand_ins.patch_model_selection,
    "sklearn.model_selection._search_successive_halving": stand_ins.patch_halving,
    "joblib._parallel_backends": workers.patch_backends,
}
_lock = threading.RLock()
_undo: list[ExitStack] = []


def install() -> None:
    """Make `sklearn.model_selection` run on fastcv, for all code in this process.

    It reaches modules that are imported before or after, objects that exist already, and joblib's
    worker processes. Every class and function stays scikit-learn's own, so `isinstance`, `clone`
    and pickles work as before, and the pickles open without fastcv. A second call does nothing.

    Examples
    --------
    >>> import fastcv
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.feature_selection import SequentialFeatureSelector
    >>> from sklearn.linear_model import Ridge
    >>> fastcv.install()
    >>> selector = SequentialFeatureSelector(Ridge(), n_features_to_select=2)
    >>> selector.fit(*load_diabetes(return_X_y=True)).get_support(indices=True)
    array([2, 8])
    >>> fastcv.uninstall()
    """
    with _lock:
        if not _undo:
            _undo.append(undo := ExitStack())
            undo.enter_context(
                after_import({m: partial(f, undo=undo) for m, f in _PATCHES.items()})
            )


def uninstall() -> None:
    """Undo `install`, and leave scikit-learn and joblib as they were."""
    with _lock:
        while _undo:
            _undo.pop().close()


def is_installed() -> bool:
    return bool(_undo)


publish(globals())
