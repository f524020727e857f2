"""`python -m fastcv`: run a script or a module with fastcv installed."""

import argparse
import atexit
import builtins
import os
import pkgutil
import re
import runpy
import sys
import tempfile
import textwrap
from importlib.machinery import SourceFileLoader
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import Any

import fastcv
from fastcv.installing import install, summary

_MOST_ROWS, _LONGEST_REASON = 40, 280


def main() -> None:
    parser = _parser()
    # All that follows our own options is the program's, even if it looks like one of them.
    ours = [*takewhile(lambda word: re.match("-h$|--.", word), sys.argv[1:])]
    options, target = parser.parse_args(ours), sys.argv[1 + len(ours) :]
    if is_module := bool(target) and target[0].startswith("-m"):
        target[:1] = filter(None, [target[0].removeprefix("-m")])
    elif target[:1] == ["--"]:
        del target[0]
    if not target and (is_module or not options.precompile):
        parser.error("name a script, or a module after -m")
    if target and not is_module and not Path(target[0]).exists():
        parser.error(f"there is no file {target[0]!r}")
    if options.precompile:
        fastcv.precompile()
    if not target:
        return
    if options.summary:
        folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        summary.start(folder.name)
        atexit.register(_print_summary, folder, os.getpid())  # The first to register runs last.
    install()
    try:
        _run(target[0], target[1:], is_module=is_module)
    except BaseException as error:
        _hide_our_frames(error)
        raise


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m fastcv",
        usage="%(prog)s [--summary] [--precompile] [script | -m module] [arguments ...]",
        description="Run a Python program, with its sklearn.model_selection running on fastcv.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--version", action="version", version=fastcv.__version__)
    add("--summary", action="store_true", help="end with each call's route and time, on stderr")
    add("--precompile", action="store_true", help="fill the cache of compiled kernels first")
    return parser


def _run(name: str, arguments: list[str], *, is_module: bool) -> None:
    """Run a program as `python` itself would, in a `__main__` module of its own."""
    program: Any = ModuleType("__main__")
    program.__annotations__, program.__cached__ = {}, None
    program.__builtins__, sys.modules["__main__"] = builtins, program
    sys.argv[:] = ["-m" if is_module else name, *arguments]
    run_as_main = runpy._run_module_as_main  # type: ignore[attr-defined]
    if is_module:
        run_as_main(name)
        return
    path, replaced = os.path.join(os.getcwd(), name), slice(0, int(not sys.flags.safe_path))
    if pkgutil.get_importer(path) is not None:  # A folder or an archive.
        sys.path[replaced] = [path]
        run_as_main("__main__", alter_argv=False)
        return
    sys.path[replaced] = [str(Path(path).resolve().parent)][replaced]
    program.__file__, program.__loader__ = path, SourceFileLoader("__main__", path)
    exec(compile(Path(path).read_bytes(), path, "exec", dont_inherit=True), vars(program))


def _hide_our_frames(error: BaseException) -> None:
    """Python goes on to report the error and to exit, but with the program's own traceback."""
    hook, frames = sys.excepthook, error.__traceback__
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    sys.excepthook = lambda kind, value, _: hook(kind, value.with_traceback(frames), frames)


def _print_summary(folder: Any, process: int) -> None:
    if process != os.getpid():  # A forked child inherits this.
        return
    with folder:
        totals = sorted(summary.finish().items(), key=lambda item: -item[1][1])
    if sys.stdout is not None and not sys.stdout.closed:
        sys.stdout.flush()
    print("", *_table(totals), sep="\n", file=sys.__stderr__)


def _table(totals: list[tuple[summary.Row, list[float]]]) -> list[str]:
    if not totals:
        return ["fastcv: the program made no call to sklearn.model_selection."]
    shown = totals[:_MOST_ROWS]
    reasons = [*dict.fromkeys(row.reason for row, _ in shown if row.reason)]
    cells = [("Call site", "Call", "Calls", "Seconds", "Route")]
    for row, (count, seconds) in shown:
        mark = f" [{reasons.index(row.reason) + 1}]" if row.reason else ""
        cells.append((row.site, row.call, f"{count:,}", f"{seconds:,.3f}", row.route + mark))
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    layout = "  ".join(f"{{:{side}{width}}}" for side, width in zip("<<>><", widths, strict=True))
    lines = ["fastcv summary", *(layout.format(*line).rstrip() for line in cells)]
    if len(totals) > len(shown):
        lines.append(f"{len(totals) - len(shown):,} quicker rows are left out.")
    reasons = [textwrap.shorten(reason, _LONGEST_REASON, placeholder=" ...") for reason in reasons]
    notes = (f"[{number}] {reason}" for number, reason in enumerate(reasons, start=1))
    return lines + [textwrap.fill(note, 100, subsequent_indent="    ") for note in notes]


if __name__ == "__main__":
    main()
