"""What `verbose` prints for each fit."""

from joblib.logger import short_format_time

from fastcv.engine.sweeps.refitted import Fit, Record


def print_fit(verbose: int, fit: Fit, record: Record) -> None:
    """The line that scikit-learn would have printed, had it made this fit."""
    if verbose <= 1:
        return
    fold = f" {fit.places[0][0] + 1}/{fit.places[0][1]}" if verbose > 2 and fit.places[0] else ""
    text = ", ".join(f"{name}={value}" for name, value in sorted((fit.candidate or {}).items()))
    text += ";" * bool(text)
    if verbose > 2:
        sides = {
            own: record[f"{own}_scores"] for own in ("train", "test") if f"{own}_scores" in record
        }
        if isinstance(sides["test"], dict):
            for name in sorted(sides["test"]):
                both = ", ".join(f"{side}={own[name]:.3f}" for side, own in sides.items())
                text += f" {name}: ({both})"
        else:
            both = ", ".join(f"{side}={own:.3f}" for side, own in sides.items())
            text += f", score=({both})" if len(sides) > 1 else f", score={sides['test']:.3f}"
    text += f" total time={short_format_time(record['fit_time'] + record['score_time'])}"
    print(f"[CV{fold}] END ".ljust(80 - len(text), ".") + text)
