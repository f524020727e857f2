"""Clear the cache of kernels that no installation reads any more.

Several installations may share a folder, and must not delete each other's kernels. So each one that
saves kernels there also keeps an `.owner` file, which lists how the names of its kernels start. An
upgrade rewrites that list, and the list of an installation that has been removed does not count.
"""

import json
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from fastcv_kernels import files

_FORMAT = 1


@cache
def remove(folder: Path, versions: str) -> None:
    """Delete the kernels in `folder` that have no owner, once in a process.

    `versions` follows a module's prefix in the names of this installation's files. If a list
    cannot be read, as while another process writes it, nothing is deleted.
    """
    homes = [sys.prefix, str(Path(__file__).parent)]
    with suppress(OSError, ValueError, KeyError):
        starts = [f"{prefix}{versions}." for prefix in files.all_prefixes()]
        record = {"format": _FORMAT, "homes": homes, "starts": starts}
        (folder / f"{files.digest(repr(homes))}.owner").write_text(json.dumps(record), "utf-8")
        kernels = [*folder.glob("*.kernel")]
        owned = tuple(start for file in folder.glob("*.owner") for start in _starts_in(file))
        for file in kernels:
            if not file.name.startswith(owned):
                file.unlink(missing_ok=True)


def _starts_in(file: Path) -> list[str]:
    record = json.loads(file.read_text("utf-8"))
    if all(Path(home).exists() for home in record["homes"]):
        return list(record["starts"])
    file.unlink(missing_ok=True)
    return []
