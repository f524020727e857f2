"""Reports and comparisons as one HTML page, which has no script and loads nothing."""

import html
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fastcv.assessment import curves, report_text
from fastcv.assessment.display import Block, Bullets, Table, Title, as_html, counted, number
from fastcv.rendering import plain

_MOST_ROWS = 200
_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
"""


def save(path: str | PathLike[str], page: str) -> None:
    file = Path(path).expanduser()
    if file.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"save writes a web page, so the path must end in .html, but got {path}.")
    file.write_text(page, "utf-8")


def of_reports(reports: Sequence[Any]) -> str:
    """The page of one model's reports, each with another metric."""
    first, is_several = reports[0], len(reports) > 1
    findings = list({str(found): found for report in reports for found in report.findings}.values())
    parts = [_verdict(findings, map(_score, reports)), *_findings(findings), _heading("Folds")]
    scores = {
        report.metric if is_several else "score": report.by_fold["score"] for report in reports
    }
    others = {
        name: column for name, column in first.by_fold.items() if name not in ("fold", "score")
    }
    parts += _shown([Table({"fold": first.by_fold["fold"]} | scores | others)])
    parts.append(_charts(curves.of_folds({"": report}) for report in reports))
    if charts := [*curves.of_predictions({"": first})]:
        parts += _heading("Held-out predictions"), _charts(charts)
    for report in reports:
        parts.append(_heading(f"More about {report.metric}"))
        parts += _shown([report_text.protocol(report), report_text.summary(report)])
        parts += _shown(report_text.breakdowns(report))
    parts += _heading("What this covers"), *_shown([report_text.coverage(first)])
    return _page(f"Cross-validation of {first.label}", parts)


def of_comparison(comparison: Any) -> str:
    reports = {str(name): comparison.reports[name] for name in comparison.ranking}
    best, findings = comparison.reports[comparison.best], comparison._findings
    parts = [_verdict(findings, comparison._summary()), *_findings(findings), _heading("Models")]
    parts += _shown([report_text.protocol(best), comparison.table])
    if len(reports) > 1:
        tests = {
            name: column for name, column in comparison.tests.items() if name not in ("t", "pvalue")
        }
        parts += _shown([Title("Differences, with 95% intervals"), Table(tests)])
    sizes = {
        name: column
        for name, column in best.by_fold.items()
        if not name.startswith(("score", "param_"))
    }
    parts += _heading("Folds"), *_shown([Table(sizes)]), _charts([curves.of_folds(reports)])
    if charts := [*curves.of_predictions(reports)]:
        parts += _heading("Held-out predictions"), _charts(charts)
    if breakdowns := [*report_text.breakdowns(best)]:
        parts += _heading(f"More about {comparison.best}"), *_shown(breakdowns)
    parts += _heading("What this covers"), *_shown([report_text.coverage(best)])
    return _page(comparison._title, parts)


def _score(report: Any) -> str:
    """A report in one sentence."""
    text = f"{report.metric}: {report_text.spread(report)}"
    if np.isnan(report.mean) and report.pooled_score is not None:
        text = f"{report.metric}: no mean"
    elif len(report.scores) > 1:
        text += f" over {counted(len(report.scores), 'fold')}"
    if report.pooled_score is not None and report.pooled_interval:
        low, high = map(number, report.pooled_interval)
        text += f"; pooled {number(report.pooled_score)} "
        text += f"(95% interval {low} to {high}{report_text.doubt(report)})"
    if report.baseline is not None and np.isfinite(report.baseline):
        text += f"; a dummy model gets {number(report.baseline)}"
        text += ", so this model is NO BETTER" * bool(report.mean <= report.baseline)
    return text + "."


def _verdict(findings: Sequence[Any], lines: Iterable[str]) -> str:
    count = sum(finding.severity == "problem" for finding in findings)
    verdict = f"The checks found {counted(count, 'problem')}, so these scores may mislead."
    shown = "".join(_shown([verdict if count else "The checks found no problem.", Bullets(lines)]))
    return f'<section class="verdict{" failed" * bool(count)}">{shown}</section>'


def _findings(findings: Sequence[Any]) -> list[str]:
    in_order = sorted(findings, key=lambda finding: finding.severity == "note")
    return [_heading("Findings"), *_shown([Bullets(map(str, in_order))])] if findings else []


def _shown(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        text = as_html(block, _MOST_ROWS)
        yield f'<div class="wide">{text}</div>' if isinstance(block, Table) else text


def _heading(text: str, tag: str = "h2") -> str:
    return f"<{tag}>{html.escape(plain(text))}</{tag}>"


def _charts(charts: Iterable[str]) -> str:
    return f'<div class="charts">{"".join(charts)}</div>'


def _page(title: str, parts: Iterable[str]) -> str:
    style = files(__package__).joinpath("page.css").read_text("utf-8")
    head = (
        _HEAD + _heading(title, "title"),
        f"<style>{style}</style>",
        "<body>",
        _heading(title, "h1"),
    )
    return "\n".join([*head, *parts, "</body>", "</html>", ""])
