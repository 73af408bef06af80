"""Write everything that a study shows: report.html, results.json, runs.csv and figures/."""

import csv
import hashlib
import io
from typing import Any

import numpy as np

from scaling import __version__
from scaling.storage import Folder, fingerprint, unseal
from scaling.study import Plan, Store
from scaling.study.results import results, rows
from scaling.study.task_scores import recalled
from scaling.training.metrics import METRICS

_STAMP = "store/report.json"
_FIRST_COLUMNS = ("id", "corpus", "params", "tokens", "unique_tokens", "seed", *METRICS)
_FORMULA_STARTS = ("=", "+", "-", "@")


def write_report(store: Store, plan: Plan | None = None, *, again: bool = True) -> dict[str, Any]:
    """Write the report beside the store and return its results. Unless `again`, one that is current stays."""
    plan = plan or store.plan()
    records = store.records(plan)
    scores = {
        (name, run.id): found
        for name, corpus in plan.corpora.items()
        for run, found in recalled(store, corpus, records).items()
    }
    table = [
        row | _intelligence(plan, row["corpus"], scores.get((row["corpus"], row["id"])))
        for row in rows(plan, records)
    ]
    inputs = fingerprint([__version__, repr(plan), table])
    stamp = unseal(store.root.read(_STAMP)) or {"inputs": None, "files": {}}
    if (
        not again
        and stamp["inputs"] == inputs
        and stamp["files"] == _digests(store.root, list(stamp["files"]))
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
    for name in stamp["files"].keys() - set(files):
        if name.startswith("figures/") and name.count("/") == 1:
            store.root.write(name, None)  # of a corpus that the study no longer has
    store.root.write_sealed(_STAMP, {"inputs": inputs, "files": _digests(store.root, files)})
    return found


def copy_report(store: Store, to: Folder) -> None:
    """The report, its tables and its figures, without the store."""
    figures = [f"figures/{name}" for name in (store.root / "figures").names()]
    store.root.copy_to(to, ["runs.csv", "results.json", "report.html", *figures])


def _intelligence(plan: Plan, name: str, scores: dict[str, list[float]] | None) -> dict[str, Any]:
    if not scores:
        return {}
    return {
        f"tasks:{field.name}": float(np.average(scores[field.name], weights=field.weights))
        for field in plan.corpora[name].fields
    }


def _baseline(found: dict[str, Any], name: str) -> dict[str, float]:
    if name not in found["corpora"]:
        return {}
    frequent = found["corpora"][name]["baselines"]["most_frequent"]
    return {"baseline_accuracy": frequent["accuracy"], "baseline_bits": frequent["bits_per_symbol"]}


def _digests(folder: Folder, names: list[str]) -> dict[str, str]:
    contents = zip(names, folder.read_many(names), strict=True)
    return {name: hashlib.sha256(content or b"").hexdigest() for name, content in contents}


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
