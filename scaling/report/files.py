"""Write everything that a study shows: report.html, results.json, runs.csv and figures/."""

import csv
import io
from pathlib import Path
from typing import Any

from scaling import __version__
from scaling.storage import fingerprint
from scaling.study import Store
from scaling.study.results import results, rows
from scaling.training.metrics import METRICS

_STAMP = "store/report.json"
_FIRST_COLUMNS = ("id", "corpus", "params", "tokens", "unique_tokens", "seed", *METRICS)
_FORMULA_STARTS = ("=", "+", "-", "@")


def write_report(store: Store, *, again: bool = True) -> dict[str, Any]:
    """Write the report beside the store and return its results. Unless `again`, one that is current stays."""
    plan = store.plan()
    records = store.records(plan)
    table = rows(plan, records)
    inputs = fingerprint([__version__, repr(plan), table])
    stamp = store.root.read_json(_STAMP) or {"inputs": None, "files": {}}
    if (
        not again
        and stamp["inputs"] == inputs
        and stamp["files"] == _stats(store.root.path, list(stamp["files"]))
    ):
        return store.root.read_json("results.json")

    # Plotting libraries take seconds to load, so they wait until they are needed.
    from scaling.report.figures import draw_all
    from scaling.report.page import render

    found = results(store, plan, records)
    store.root.write("runs.csv", _csv([row | _baseline(found, row["corpus"]) for row in table]))
    store.root.write_json("results.json", found, indent=1)
    pictures = draw_all(found)
    store.root.write("report.html", render(found, pictures).encode())
    files = ["runs.csv", "results.json", "report.html"]
    for picture in pictures:
        for suffix, content in picture.files.items():
            files.append(f"figures/{picture.stem}.{suffix}")
            store.root.write(files[-1], content)
    for figure in (store.root.path / "figures").glob("*"):
        if f"figures/{figure.name}" in stamp["files"].keys() - set(files):
            figure.unlink()  # ours, and of a corpus that the study no longer has
    store.root.write_json(_STAMP, {"inputs": inputs, "files": _stats(store.root.path, files)})
    return found


def _baseline(found: dict[str, Any], name: str) -> dict[str, float]:
    if name not in found["corpora"]:
        return {}
    frequent = found["corpora"][name]["baselines"]["most_frequent"]
    return {"baseline_accuracy": frequent["accuracy"], "baseline_bits": frequent["bits_per_symbol"]}


def _stats(folder: Path, names: list[str]) -> dict[str, int]:
    return {name: (folder / name).stat().st_mtime_ns for name in names if (folder / name).exists()}


def _csv(table: list[dict[str, Any]]) -> bytes:
    """A name that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = io.StringIO()
    writer = csv.DictWriter(
        text, list(dict.fromkeys([*_FIRST_COLUMNS, *(key for row in table for key in row)]))
    )
    writer.writeheader()
    for row in table:
        names = {
            key: name
            for key in ("corpus", "alien")
            if (name := row.get(key, "")).lstrip().startswith(_FORMULA_STARTS)
        }
        writer.writerow(row | {key: f"'{name}" for key, name in names.items()})
    return text.getvalue().encode()
