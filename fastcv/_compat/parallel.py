"""How many threads scikit-learn would use, and how to notice a lost Dask worker through joblib."""

from concurrent.futures import CancelledError, Future
from typing import Any

from fastcv._compat import optional

openmp_effective_n_threads = optional("sklearn.utils._openmp_helpers._openmp_effective_n_threads")


def reporting_losses(backend: Any) -> Any:
    """A new Dask backend like this one that raises when a task is lost; any other as it is.

    joblib's own never hears of a task that the scheduler has given up, and waits for ever.
    """
    if type(backend).__module__ != "joblib._dask":
        return backend
    twin = type(backend)(
        client=backend.client,
        wait_for_workers_timeout=backend.wait_for_workers_timeout,
        **backend.submit_kwargs,
    )
    submit, configure = twin.submit, twin.configure

    def submit_and_watch(function: Any, callback: Any) -> Any:
        def report(done: Future[Any]) -> None:
            if error := done.exception():
                callback(error)

        future = submit(function, callback)
        future.add_done_callback(report)
        return future

    twin.submit = submit_and_watch
    # With one core left, joblib would run the rest in this process.
    twin.configure = lambda *arguments, **keywords: max(2, configure(*arguments, **keywords))
    return twin


def is_loss(error: BaseException) -> bool:
    """Whether the error is that of a task whose worker or data are gone."""
    return isinstance(error, CancelledError) or type(error).__name__ == "KilledWorker"
