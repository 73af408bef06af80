"""report.html: one file that needs no network and runs no script."""

from base64 import b64encode
from typing import Any

import jinja2

from scaling.parsing.sizes import format_size
from scaling.report.headlines import headlines, sureness
from scaling.report.pictures import Picture
from scaling.results import wording


def render(results: dict[str, Any], pictures: list[Picture]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("scaling.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "answer": wording.answer,
        "verdict": wording.verdict,
        "percent": wording.percent,
        "number": wording.number,
        "alien_label": wording.alien_label,
        "local_label": wording.local_label,
        "class_words": wording.class_words,
        "remarks": wording.remarks,
        "baseline_names": wording.baseline_names,
        "at_size": wording.at_size,
        "size": format_size,
        "embedded": lambda picture: f"data:image/svg+xml;base64,{b64encode(picture.files['svg']).decode()}",
    }
    return environment.get_template("report.html").render(
        results,
        pictures=pictures,
        headlines=list(headlines(results)),
        sureness=list(sureness(results)),
        cautions=list(wording.cautions(results)),
        axis_words=wording.AXES[results["axis"]],
        label=wording.label,
        labels=_labels(results),
    )


def _labels(results: dict[str, Any]) -> dict[str, str]:
    """By name, for every corpus that is swept or compared."""
    labels: dict[str, str] = {}
    for pair in results["transfers"]:
        labels |= {pair["alien"]: wording.alien_label(pair), pair["local"]: wording.local_label(pair)}
    return labels | {name: wording.label(name, corpus) for name, corpus in results["corpora"].items()}
