"""How much memory a shortcut may take."""

from fastcv.models.data import UnsupportedError

# For what is kept of all folds together and, beside some copies of X, for the matrices of one fit.
BYTES = 2**31
_COPIES = 4


def room_beside(n_rows: int, n_features: int) -> int:
    """The bytes that matrices may take, for an X of this shape."""
    return BYTES + _COPIES * 8 * n_rows * n_features


def require_room(n_numbers: int, n_rows: int, n_features: int) -> None:
    if 8 * n_numbers > (room := room_beside(n_rows, n_features)):
        raise UnsupportedError(
            f"The solver's matrices would take {8 * n_numbers / 2**30:,.1f} GiB, and its budget "
            f"for these data is {room / 2**30:,.1f} GiB."
        )
