"""The reasons for one prediction, as text and as a small picture of its neighbourhood."""

import math
from pathlib import Path
from typing import Any

from seesaw.explain.reasons import Reasons
from seesaw.numerals import written
from seesaw.report.pages import render
from seesaw.report.pictures import MARK, check_picture_path, write_picture

_FOR, _AGAINST = "#0072B2", "#D55E00"
_BAR_SIGNS, _BAR_PIXELS = 12, 110
_CENTRE, _RADIUS, _APART = (230, 245), 125, 45


def title(summary: dict[str, Any]) -> str:
    example, prediction = summary["case"], summary["prediction"]
    if not isinstance(prediction, str):
        return f"For {example}, the model predicts {written(prediction)}."
    chance = f"{summary['of'].capitalize()[:3]}{summary['of'][3:]} is {summary['score']:.1%}"
    return f"For {example}, the model predicts {prediction}. {chance}."


def _caption(summary: dict[str, Any]) -> str:
    unit = ", in points" * isinstance(summary["prediction"], str)
    return f"An effect is how much a reason adds to {summary['of']}{unit}."


def _effect(summary: dict[str, Any], effect: float) -> str:
    return written(effect * (100 if isinstance(summary["prediction"], str) else 1), 3, signed=True)


def as_lines(reasons: Reasons) -> list[str]:
    """Return the attributes as a list, and the neighbours as branches of the example's nodes."""
    summary = reasons.summary
    rows = list(zip(summary["reasons"], reasons.places, strict=True))
    largest = max((abs(reason["effect"]) for reason, _ in rows), default=1)
    lines = [title(summary), *[_caption(summary)] * bool(rows)]
    headings = {"rule": "Rules", -1: "Attributes"}
    headings |= {k: f"Around {end}" for k, end in enumerate(reasons.ends)}
    for place, heading in headings.items():
        own = [each for each, at in rows if place == ("rule" if each["kind"] == "rule" else at)]
        lines += ["", heading] * bool(own)
        for reason in own:
            effect, branch = reason["effect"], "`--" if reason is own[-1] else "|--"
            bar = "+-"[effect < 0] * math.ceil(_BAR_SIGNS * abs(effect) / largest)
            name, detail = reason["name"], reason["detail"]
            is_named = detail.startswith(f"{name} is ")
            words = detail if is_named else ": ".join(filter(None, (name, detail)))
            lines.append(f"{branch} {_effect(summary, effect):>8} {bar:<{_BAR_SIGNS}} {words}")
    return [*lines, *[""] * bool(summary["notes"]), *summary["notes"]]


def as_svg(reasons: Reasons) -> str:
    summary, count = reasons.summary, len(reasons.ends)
    largest = max((abs(reason["effect"]) for reason in summary["reasons"]), default=1)
    ends: list[dict[str, Any]] = [
        {"name": name, "x": _CENTRE[0] + _APART * (2 * place + 1 - count), "y": _CENTRE[1]}
        for place, name in enumerate(reasons.ends)
    ]
    rows = []
    for index, (reason, place) in enumerate(zip(summary["reasons"], reasons.places, strict=True)):
        share = abs(reason["effect"]) / largest
        row = reason | {"text": _effect(summary, reason["effect"]), "end": None}
        row |= {"colour": _FOR if reason["effect"] > 0 else _AGAINST, "share": share}
        if place >= 0:
            # One node has the whole circle, and each of two has the half on its side.
            turn = (reasons.places[:index].count(place) + 0.5) / reasons.places.count(place)
            angle = 2 * math.pi * (turn + place) / count
            x, y = (
                ends[place]["x"] - _RADIUS * math.sin(angle),
                _CENTRE[1] - _RADIUS * math.cos(angle),
            )
            row |= {"end": ends[place], "x": round(x), "y": round(y)}
        rows.append(row)
    words = {"title": title(summary), "caption": _caption(summary), "notes": summary["notes"]}
    return render("reasons.svg", **words, mark=MARK, ends=ends, rows=rows, bar=_BAR_PIXELS)


def write_reasons(path: Path, reasons: Reasons) -> None:
    check_picture_path(path)
    name, picture = title(reasons.summary), as_svg(reasons)
    if path.suffix.lower() == ".html":
        picture = render("reasons.html", title=MARK + name, picture=picture)
    write_picture(path, picture, name)
