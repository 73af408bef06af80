"""report.html: one file that needs no network and runs no script."""

from base64 import b64encode
from typing import Any

import jinja2

from scaling.report import wording
from scaling.report.figures import Picture
from scaling.sizes import format_size


def render(results: dict[str, Any], pictures: list[Picture]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("scaling.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "answer": wording.answer,
        "verdict": wording.verdict,
        "gist": wording.gist,
        "percent": wording.percent,
        "number": wording.number,
        "alien_label": wording.alien_label,
        "local_label": wording.local_label,
        "class_words": wording.class_words,
        "remarks": wording.remarks,
        "baseline_names": wording.baseline_names,
        "size": format_size,
        "embedded": lambda picture: f"data:image/svg+xml;base64,{b64encode(picture.files['svg']).decode()}",
    }
    return environment.get_template("report.html").render(
        results,
        pictures={picture.stem: picture for picture in pictures},
        axis_words=wording.AXES[results["axis"]],
        control_warning=wording.control_warning(results["controls"]),
        label=wording.label,
        task_pictures=wording.task_pictures,
    )
