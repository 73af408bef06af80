"""How often findings and intervals are right, on synthetic studies with known answers."""

import argparse
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import simulated
import simulated_sweeps as sweeps

from scaling.laws import Finding, Runs, fit_law

Row = dict[str, float]


def _surge(case: simulated.Case) -> Iterator[Row]:
    yield _judged(case.study.findings().emergence, case.truth)


def _plateau(case: simulated.Case) -> Iterator[Row]:
    yield _judged(case.study.findings().convergence, case.truth)


def _threshold(case: simulated.Case) -> Iterator[Row]:
    yield _judged(case.study.findings(proofreading=sweeps.FLOOR).tasks.threshold("proofreading"), case.truth)


def _product(case: simulated.Case) -> Iterator[Row]:
    test = case.study.findings().tasks.product("proofreading")
    ratio = next(task["log_ratio"] for task in test["tasks"] if task["steps"] == 16)
    verdicts = {verdict: test["verdict"] == verdict for verdict in ("product", "more")}
    yield verdicts | {"holds zero": float(ratio["low"] <= 0 <= ratio["high"]) if ratio else np.nan}


def _sizes(case: sweeps.Sweep) -> Iterator[Row]:
    """A row for each data size, and one for the growth: the slope of the true sizes that it rests on."""
    found = case.study.findings().sizes.to_json()
    for size in found["size_by_data"]:
        truth = case.needed(size["data"], size["tolerance"])
        inside = {"covered": float(size["low"] <= truth <= size["high"]), "width": size["high"] / size["low"]}
        yield {"found": not size["censored"]} | ({} if size["censored"] == "below" else inside)
    growth = found["size_growth"]
    truths = [case.needed(data, growth["tolerance"]) for data in growth["data"]]
    truth = np.polyfit(np.log(growth["data"]), np.log(truths), 1)[0]
    yield {
        "growth covered": float(growth["low"] <= truth <= growth["high"]),
        "growth's width": growth["high"] - growth["low"],
        "holds zero": float(growth["low"] <= 0 <= growth["high"]),
    }


READERS = {
    **dict.fromkeys(
        [simulated.surge, simulated.clear_surge, simulated.shifted_surge, simulated.uneven_surge], _surge
    ),
    **dict.fromkeys([simulated.smooth, simulated.accelerating], _surge),
    **dict.fromkeys([simulated.plateau, simulated.shifted_plateau, simulated.uneven_plateau], _plateau),
    **dict.fromkeys([simulated.rising, simulated.slow_tail, simulated.falling], _plateau),
    **dict.fromkeys([sweeps.task, sweeps.shifted_task], _threshold),
    **dict.fromkeys([sweeps.product, sweeps.no_product], _product),
    **dict.fromkeys([sweeps.growing, sweeps.settled], _sizes),
}


def findings(kind: Callable, count: int, seed: int) -> pd.DataFrame:
    """Each study's records go through `gather` and `Findings`, as a real one's do."""
    return pd.DataFrame(
        {"shape": case.shape, "seeds": case.seeds, **row}
        for case in simulated.cases(kind, count, seed)
        for row in READERS[kind](case)
    )


def _judged(found: Finding, truth: float | None) -> Row:
    """`covered` and `width` (high over low) are of the findings that have an answer to find.

    `inner third` is whether the interval, shrunk to a third in log size, still covers. A normal one does in
    49%.
    """
    row: Row = {
        "found": found.verdict in ("found", "below_range"),
        "ruled out": found.verdict in ("none", "beyond_range"),
    }
    if found.verdict != "found" or not truth:
        return row
    estimate, low, high = found.estimate, found.low, found.high
    return row | {
        "covered": float(low <= truth <= high),
        "inner third": float(low / estimate <= (truth / estimate) ** 3 <= high / estimate),
        "width": high / low,
        "over 100-fold": float(high > 100 * low),
    }


def laws(form: str, count: int, seed: int) -> pd.DataFrame:
    """Whether the intervals hold the true exponent, and a new run at four times the largest size."""
    rows = []
    for number in range(count):
        rng = np.random.default_rng([seed, number])
        alpha, beta = rng.uniform(0.25, 0.6, 2)
        if form == "chinchilla":
            steps = np.geomspace(1, 1000, rng.integers(4, 9))
            sizes = {"params": np.repeat(steps, len(steps)), "tokens": np.tile(steps, len(steps))}
        else:
            sizes = {"x": np.geomspace(1, 1000, rng.integers(6, 15))}
        n, d = (np.append(size, 4000) for size in [*sizes.values(), *sizes.values()][:2])
        loss = (form != "power") + 2 * n**-alpha + (form == "chinchilla") * 2 * d**-beta
        loss = loss * np.exp(rng.choice([0.002, 0.01]) * rng.standard_t(rng.choice([4, 100]), len(loss)))
        law = fit_law(form, Runs(sizes, loss[:-1]), refits=300)
        _, low, high = law.parameters["alpha"]
        new = law.predict(**dict.fromkeys(sizes, 4000))
        covered = {"alpha": low <= alpha <= high, "new run": new.low <= loss[-1] <= new.high}
        rows.append(covered | {"alpha's width": high / low, "new run's width": new.high / new.low})
    return pd.DataFrame(rows)


def summary(rows: pd.DataFrame) -> pd.Series:
    """Shares, and median widths."""
    numbers = rows.drop(columns=["shape", "seeds"], errors="ignore").astype(float)
    return numbers.agg({column: "median" if "width" in column else "mean" for column in numbers})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", help="by name, or `laws`; by default, all")
    parser.add_argument("--studies", type=int, default=300, help="of each kind")
    parser.add_argument("--seed", type=int, default=18)
    arguments = parser.parse_args()
    for kind in (kind for kind in READERS if kind.__name__ in arguments.kinds or not arguments.kinds):
        table = findings(kind, arguments.studies, arguments.seed)
        parts = {"all": summary(table)}
        for column in ("shape", "seeds"):
            parts |= {f"{column} {value}": summary(rows) for value, rows in table.groupby(column)}
        print(f"\n{kind.__name__}", pd.DataFrame(parts).T.round(3).to_string(), sep="\n", flush=True)
    if "laws" in arguments.kinds or not arguments.kinds:
        forms = ("power", "power-floor", "chinchilla")
        parts = {form: summary(laws(form, arguments.studies, arguments.seed)) for form in forms}
        print("\nlaws", pd.DataFrame(parts).T.round(3).to_string(), sep="\n")
