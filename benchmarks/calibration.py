"""How often findings and intervals are right, on synthetic curves with known answers."""

import argparse
from collections.abc import Callable

import numpy as np
import pandas as pd
import simulated

from scaling.laws import Baseline, Finding, Runs, find_convergence, find_emergence, fit_law

EMERGENCE = (simulated.surge, simulated.clear_surge, simulated.smooth)
CONVERGENCE = (simulated.plateau, simulated.rising)


def findings(kind: Callable, count: int, seed: int) -> pd.DataFrame:
    """A row for each curve. `covered` and `width` (high over low) are of those with an answer to find."""
    rows = []
    for case in simulated.cases(kind, count, seed):
        found = find_emergence(case.curve) if kind in EMERGENCE else find_convergence(case.curve, Baseline(0))
        answered = found.verdict == "found" and case.truth
        rows.append(
            {
                "shape": case.shape,
                "noise": case.noise,
                "seeds": case.seeds,
                "sizes": ("6 to 8", "9 to 11", "12 to 14")[len(case.curve.x) // 3 - 2],
                "found": found.verdict in ("found", "below_range"),
                "ruled out": found.verdict in ("none", "beyond_range"),
                "covered": float(found.low <= case.truth <= found.high) if answered else np.nan,
                "inner third": _in_inner_third(found, case.truth) if answered else np.nan,
                "width": found.high / found.low if answered else np.nan,
            }
        )
    return pd.DataFrame(rows)


def _in_inner_third(found: Finding, truth: float) -> float:
    """Whether the interval, shrunk to a third in log size, still covers. A normal 95% one does in 49%."""
    return float(found.low / found.estimate <= (truth / found.estimate) ** 3 <= found.high / found.estimate)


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
    numbers = rows.drop(columns=["shape", "noise", "seeds", "sizes"], errors="ignore")
    return numbers.agg({column: "median" if "width" in column else "mean" for column in numbers})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--curves", type=int, default=500, help="of each kind")
    parser.add_argument("--seed", type=int, default=2)
    arguments = parser.parse_args()
    for kind in (*EMERGENCE, *CONVERGENCE):
        table = findings(kind, arguments.curves, arguments.seed)
        parts = {"all": summary(table)}
        for column in ("shape", "seeds", "sizes", *(["noise"] if table.noise.nunique() < 5 else [])):
            parts |= {f"{column} {value}": summary(rows) for value, rows in table.groupby(column)}
        print(f"\n{kind.__name__}", pd.DataFrame(parts).T.round(3).to_string(), sep="\n", flush=True)
    forms = ("power", "power-floor", "chinchilla")
    parts = {form: summary(laws(form, arguments.curves, arguments.seed)) for form in forms}
    print("\nlaws", pd.DataFrame(parts).T.round(3).to_string(), sep="\n")
