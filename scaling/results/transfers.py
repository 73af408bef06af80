"""What a study's red and blue runs show, for each pair of an alien and a local corpus."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from scaling.evaluation.metrics import COMPOSITE, metric_named
from scaling.evaluation.record import Record, shared_metrics
from scaling.laws import Baseline, Curve
from scaling.laws.curve import IntervalJson
from scaling.measures.transfer.classes import Blue, classify, undetermined
from scaling.measures.transfer.gaps import TOLERANCE, Colour, Gap, data_saved
from scaling.results.points import intervals
from scaling.results.schema import Kept, Pair, PairNames, Scored, SweptGap, Twin, UnmeasuredPair, with_keys
from scaling.study.transfer_plan import AlienPlan, Arm, LocalPlan, parent_of, plain, searched
from scaling.training.run import Run, best_check

_HURTS = 0.01  # of the loss
_UNFINISHED = "Its runs have not all finished, or too many of them failed."


@dataclass(frozen=True)
class Comparison:
    """One local corpus and its aliens. `baseline` gives what guessing scores on a run's test passages."""

    plan: LocalPlan
    records: dict[Run, Record]
    baseline: Callable[[Run], Baseline]
    _blues: dict[bytes, Blue] = field(default_factory=dict)

    def pairs(self) -> Iterator[Pair | UnmeasuredPair]:
        for alien in self.plan.aliens:
            about = {"alien": alien.about, "local": self.plan.about}
            names = PairNames(alien=alien.name, local=self.plan.name, control=alien.control, about=about)
            if self.plan.too_small or not (colours := self._colours(alien.arms[0])):
                unmeasured: UnmeasuredPair = {
                    **names,
                    **undetermined(self.plan.too_small or _UNFINISHED),
                    "gap": None,
                }
                yield unmeasured
            else:
                yield self._pair(names, alien, *colours)

    def _pair(self, names: PairNames, alien: AlienPlan, red: Colour, blue: Colour) -> Pair:
        arm, gap = alien.arms[0], Gap.between(red, blue)
        others = {other.kind: colours for other in alien.arms[1:] if (colours := self._colours(other))}
        parent = parent_of(arm.runs[0])
        differences = [interval.to_json() for interval in gap.curve.intervals()]
        found: Pair = {
            **names,
            **classify(red, landmarks := self._landmarks(arm, blue)),
            "gap": gap.to_json(),
            "gaps": {metric: Gap.between(red, blue, metric).to_json() for metric in red.sums},
            "data_saved": data_saved(landmarks.accuracy, gap),
            "twin": _twin(red, *others["twin"], gap) if "twin" in others else None,
            "enciphered": None,
            "params": parent.shape.params,
            "seeds": int(np.isfinite(red.validated["accuracy"]).sum(1).min()),
            "pretraining": {
                "tokens": parent.recipe.steps * parent.tokens_per_step,
                "unique_tokens": parent.unique_tokens,
                "small": parent.unique_tokens < 0.95 * alien.alien_data,
                "withheld": alien.withheld,
                "shared_symbols": alien.shared_symbols,
            },
            "kept": list(self._kept(arm)),
            "blue": landmarks.to_json(),
            "curves": {"blue": _points(blue), "red": _points(red), "gap": differences},
            "no_local_data": self._no_local_data(arm),
            "sweep": list(self._sweep(alien)),
        }
        if "enciphered" in others:
            cipher, its_blue = others["enciphered"]
            its_class = classify(cipher, self._landmarks(arm, its_blue))["class"]
            its_gap = Gap.between(cipher, its_blue)
            found["enciphered"] = {**its_gap.to_json(), "class": its_class, "helps": its_gap.claimed}
            found["curves"] |= {"enciphered": _points(cipher), "enciphered_blue": _points(its_blue)}
        return found

    def _landmarks(self, arm: Arm, blue: Colour) -> Blue:
        """Found once for each blue curve."""
        key = blue.sums["accuracy"].tobytes()
        return self._blues.setdefault(key, Blue(blue, self.baseline(plain(arm.runs[-1]))))

    def _colours(self, arm: Arm) -> tuple[Colour, Colour] | None:
        """Red and blue, in the seeds that both have. None unless every size has two."""
        sizes, seeds = (sorted({getattr(run, key) for run in arm.runs}) for key in ("unique_tokens", "seed"))
        pairs = {}
        for run in arm.runs:
            if (red := finalists(self.records, run)) and (blue := finalists(self.records, searched(run))):
                pairs[sizes.index(run.unique_tokens), run.seed] = red, blue
        if min(Counter(size for size, _ in pairs)[size] for size in range(len(sizes))) < 2:
            return None
        first = next(iter(pairs.values()))[0][0]
        every = [record for pair in pairs.values() for side in pair for record in side]
        counts = {m: np.array(first.tallies[m][1]) for m in shared_metrics(every) if m in first.validated}
        if COMPOSITE not in counts:
            return None

        def colour(side: int) -> Colour:
            sums = {m: np.full((len(sizes), len(seeds), len(counts[m])), np.nan) for m in counts}
            validated = {m: np.full((len(sizes), len(seeds)), np.nan) for m in counts}
            for index, pair in pairs.items():
                for metric in counts:
                    chosen = favoured(pair[side], metric)
                    sums[metric][index] = chosen.tallies[metric][0]
                    validated[metric][index] = chosen.validated[metric]
            return Colour(np.array(sizes, float), sums, counts, validated)

        return colour(0), colour(1)

    def _kept(self, arm: Arm) -> Iterator[Kept]:
        """At each local size: what each seed kept, and whether full fine-tuning hurt most of them."""
        for size in sorted({run.unique_tokens for run in arm.runs}):
            runs = [run for run in arm.runs if run.unique_tokens == size]
            chosen = [favoured(both, "accuracy") for run in runs if (both := finalists(self.records, run))]
            hurt = Counter(
                _full_fine_tuning_hurts(self.records[run]) for run in runs if finalists(self.records, run)
            )
            kept: list[dict[str, float]] = [
                vars(r.trials[0].candidate) if r.trials else {"keep": 0, "embeddings": False, "rate": 1}
                for r in chosen
            ]
            capped = any(record.ending == "capped" for record in chosen)
            yield Kept(data=size, seeds=kept, everything_hinders=hurt[True] > hurt[False], capped=capped)

    def _no_local_data(self, arm: Arm) -> dict[str, IntervalJson] | None:
        found = (record for run in arm.runs if (record := self.records.get(run)) and record.untrained)
        scored = list(
            {record.run.seed: record.untrained for record in found}.values()
        )  # the same at every size
        if not scored:
            return None
        tallies = {
            m: (np.array([[one[m][0] for one in scored]]), np.array(scored[0][m][1])) for m in scored[0]
        }
        return {m: intervals(Curve.from_tallies(np.ones(1), *tallies[m]), m)[0] for m in tallies}

    def _sweep(self, alien: AlienPlan) -> Iterator[SweptGap]:
        """The enciphered gap at each size of the alien's data and of the model."""
        arms = [arm for arm in alien.arms if arm.kind in ("enciphered", "sweep")]
        for arm in arms if len(arms) > 1 else []:
            if colours := self._colours(arm):
                parent = parent_of(arm.runs[0])
                gap = Gap.between(*colours).to_json()
                yield {"params": parent.shape.params, "alien_data": parent.unique_tokens, "gap": gap}


def controls(pairs: list[Pair | UnmeasuredPair]) -> dict[str, list[str]]:
    """A control passes if its gap lies within a point of zero, and fails if it surely gains or loses."""
    found: dict[str, list[str]] = {"passed": [], "failed": [], "unsure": []}
    for pair in (pair for pair in pairs if pair["control"]):
        state = "unsure"
        if pair["gap"] and ("none" not in pair["allowed"] or pair["gap"]["high"] < -TOLERANCE):
            state = "failed"
        elif pair["gap"] and pair["class"] == "none" and pair["gap"]["low"] >= -TOLERANCE:
            state = "passed"
        found[state].append(f"{pair['alien']} against {pair['local']}")
    return found


def finalists(records: dict[Run, Record], run: Run) -> list[Record]:
    """`run` and the run that keeps nothing, if both have finished: a failed run is no evidence."""
    found = [record for one in (plain(run), run) if (record := records.get(one)) and not record.failed]
    return found if len(found) == 2 else []


def favoured(records: list[Record], metric: str) -> Record:
    """The one that validation favours in this metric."""
    return (min if metric_named(metric).lower_is_better else max)(
        records, key=lambda record: record.validated[metric]
    )


def _full_fine_tuning_hurts(record: Record) -> bool:
    """Whether the whole model lost clearly, to one that kept less, while both were tried."""
    whole = next((trial for trial in record.trials if trial.candidate.keep == 1), None)
    if whole is None or whole is record.trials[0]:
        return False
    winners = record.trials[0].validation
    until = max(whole.validation[-1][0], winners[0][0])
    _, rival = best_check(check for check in winners if check[0] <= until)
    return best_check(whole.validation)[1] > (1 + _HURTS) * rival


def _twin(red: Colour, twin: Colour, blue: Colour, gap: Gap) -> Twin:
    """At the largest gap: what the Markov surrogate gains, and what the alien gains beyond it."""
    earned, beyond = (
        Gap.between(*pair).curve.intervals()[gap.largest] for pair in ((twin, blue), (red, twin))
    )
    share = earned.estimate / gap.interval.estimate if gap.claimed and gap.interval.estimate > 0 else None
    return {"gap": earned.to_json(), "beyond": beyond.to_json(), "share": share}


def _points(colour: Colour) -> list[Scored]:
    by_metric = {metric: intervals(colour.curve(metric), metric) for metric in colour.sums}
    return [
        with_keys(Scored(data=int(x)), {m: points[i] for m, points in by_metric.items()})
        for i, x in enumerate(colour.x)
    ]
