"""A finished run's record: the log of its training, with its metrics."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter

from scaling.data import Corpus, split
from scaling.evaluation.metrics import METRICS, Evaluator, Tallies, context_metrics, overall, summarise
from scaling.evaluation.spans import Tally
from scaling.training.ids import check_id
from scaling.training.run import Run, TrainingLog, held_out_samples

if TYPE_CHECKING:
    from scaling.models.network import Network
    from scaling.training.trials import Trained

_FOR_CONTEXTS = 1 << 19  # predictions: each symbol is predicted once with every length of history
_IN_FORMAT_1 = (
    "bits_per_symbol",
    "accuracy",
    "accuracy_2",
    "accuracy_4",
    "accuracy_8",
    "word_accuracy",
    "bits_per_character",
    "character_accuracy",
)


@dataclass(frozen=True)
class Evaluation:
    """One metric of one run's weights. Both parts are None where the metric does not apply."""

    test: Tally | None
    validation: float | None


@dataclass(frozen=True, kw_only=True)
class Record(TrainingLog):
    """A run that diverged has no metrics."""

    tallies: Tallies  # on test
    validated: dict[str, float] = field(default_factory=dict)  # the same weights' metrics, on validation
    untrained: Tallies = field(default_factory=dict)  # the whole parent's on test, with `score_first`
    evaluated: tuple[str, ...] = _IN_FORMAT_1  # every metric that has been tried, whether or not it applies
    weights: str | None = None  # their digest, if they are kept

    @classmethod
    def from_json(cls, value: Any) -> "Record":
        record = _RECORD.validate_python(value)
        check_id(record.run.id, value.get("id"))
        return record

    def to_json(self) -> Any:
        return {"id": self.run.id, **_RECORD.dump_python(self, mode="json")}

    @property
    def missing_metrics(self) -> list[str]:
        """Those that the table has gained since, and that its weights can still give."""
        return [name for name in METRICS if name not in self.evaluated] if self.weights else []

    def with_evaluation(self, metric: str, found: Evaluation) -> "Record":
        return replace(
            self,
            tallies=self.tallies | ({metric: found.test} if found.test else {}),
            validated=self.validated | ({} if found.validation is None else {metric: found.validation}),
            evaluated=(*self.evaluated, metric),
        )

    def row(self) -> dict[str, Any]:
        """The run as a line of `runs.csv`."""
        run, shape = self.run, self.run.shape
        return {
            "id": run.id,
            "params": shape.params,
            "total_params": shape.total_params(self.alphabet),
            "tokens": self.tokens,
            "unique_tokens": run.unique_tokens,
            "seed": run.seed,
            "regime": run.regime,
            "status": "failed" if self.failed else "finished",
            "ending": self.ending,
            **summarise(self.tallies),
            "flops": self.flops,
            "context": shape.context,
            "width": shape.width,
            "depth": shape.depth,
            "batch": run.recipe.batch,
            "learning_rate": run.recipe.matrix_rate,
            "steps": self.steps,
            "best_step": self.best_step,
            "seconds": self.seconds,
            "train_seconds": self.train_seconds,
            "evaluation_seconds": self.evaluation_seconds,
            "device": self.environment["device"],
            "devices": self.devices,
            "packed": self.packed,
            "precision": run.precision,
        }


_RECORD = TypeAdapter(Record)


class Evaluated(NamedTuple):
    record: Record
    network: "Network"
    remark: str | None
    warning: str | None


def evaluate_trained(trained: "Trained") -> Evaluated:
    """From the scores that were computed while the model was on its device."""
    log, network, scores, untrained = trained.log, trained.network, trained.scores, trained.untrained
    on_validation, on_test = _evaluators(log.run, trained.corpus, METRICS)
    record = Record(
        **vars(log),
        tallies={} if log.failed else on_test(scores.test, network, scores.task_bits),
        validated={} if log.failed else overall(on_validation(scores.validation, network)),
        untrained=on_test(untrained.test, None, untrained.task_bits) if untrained else {},
        evaluated=tuple(METRICS),
    )
    return Evaluated(record, network, trained.remark, trained.warning)


def evaluate_stored(
    run: Run, network: "Network", corpus: Corpus, metrics: Collection[str]
) -> dict[str, Evaluation]:
    """From weights, on the same windows as in training."""
    on_validation, on_test = _evaluators(run, corpus, metrics)
    tallies = on_test.of_network(network)
    validated = overall(on_validation(network.score(on_validation.sample, overlap=False), network))
    return {name: Evaluation(tallies.get(name), validated.get(name)) for name in metrics}


def evaluate_contexts(run: Run, network: "Network", corpus: Corpus) -> Tallies:
    """The loss on the same test symbols with each length of history."""
    context = run.shape.context
    sample = split(corpus).test_sample(min(run.test_symbols, max(512, _FOR_CONTEXTS // context)), run.piece)
    bits, passage = network.bits_by_history(sample), np.unique(sample.passages, return_inverse=True)[1]
    owners = passage[sample.segment()]
    return {
        name: (np.bincount(owners, bits[:, length - 1]).tolist(), np.bincount(owners).tolist())
        for length, name in context_metrics(context).items()
    }


def _evaluators(run: Run, corpus: Corpus, metrics: Collection[str]) -> list[Evaluator]:
    return _shared_evaluators(corpus, run.held_out_sizes, tuple(metrics), run.shape.context)


@lru_cache(maxsize=32)  # a worker evaluates many runs on few corpora
def _shared_evaluators(
    corpus: Corpus, sizes: tuple[int, int, int], metrics: tuple[str, ...], context: int
) -> list[Evaluator]:
    return [Evaluator(sample, corpus, metrics, context) for sample in held_out_samples(corpus, *sizes)]


def shared_metrics(records: Collection[Record]) -> list[str]:
    """Those that all have, in the table's order. A run whose weights were not kept lacks any newer ones."""
    names = dict.fromkeys([*METRICS, *(name for record in records for name in record.tallies)])
    return [name for name in names if all(name in record.tallies for record in records)]
