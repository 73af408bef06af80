"""A run's spec, which decides its result, and the record that it leaves."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter

from scaling.data import Sample, Splits
from scaling.data.splits import piece_for
from scaling.errors import InputError
from scaling.models import Shape
from scaling.sizes import parse_size
from scaling.storage import fingerprint
from scaling.training.ids import check_id, hashed_spec
from scaling.training.inheritance import Candidate
from scaling.training.metrics import Tallies, summarise
from scaling.training.recipe import Recipe, Tuning

Regime = Literal["converged", "budget"]
Precision = Literal["float32", "bfloat16"]
_FEWEST_WINDOWS = 10  # so that rounding to whole steps moves a budget by 5% at most
_HeldOutSize = Annotated[int, BeforeValidator(parse_size), Field(ge=100, le=10**7)]


class Scoring(BaseModel):
    """The most held-out symbols to score."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    validation: _HeldOutSize = 16_000
    test: _HeldOutSize = 50_000


@dataclass(frozen=True)
class Start:
    """A run that begins from another model, in whichever of `candidates` ways validation favours.

    With no `parent` that model is an untrained one, so that blue has the same choices as red.
    """

    parent: "Run | None"
    candidates: tuple[Candidate, ...]
    score_first: bool = False  # whether to score the whole parent too, before any local data

    @property
    def enciphered(self) -> bool:
        """Whether it is never told which of the parent's symbols is which."""
        return not any(how.embeddings for how in self.candidates)


@dataclass(frozen=True)
class Run:
    """All that affects a result, and nothing else: no path, host, time or corpus name."""

    corpus: str  # its digest
    shape: Shape
    regime: Regime
    unique_tokens: int
    seed: int
    recipe: Recipe
    piece: int  # the length of the pieces that samples are drawn in
    validation_symbols: int
    test_symbols: int
    precision: Precision = "float32"
    start: Start | None = None

    @classmethod
    def plan(
        cls,
        splits: Splits,
        shape: Shape,
        *,
        unique_tokens: int | None = None,
        tokens: int | None = None,
        seed: int = 0,
        longest_context: int | None = None,
        tuning: Tuning | None = None,
        scoring: Scoring | None = None,
    ) -> "Run":
        """A run on `unique_tokens` symbols (None for all), for a budget of `tokens` or to convergence.

        Runs that are given one `longest_context` train and are scored on the same symbols.
        """
        if tokens is not None and tokens < _FEWEST_WINDOWS * shape.context:
            raise InputError(
                f"The budget buys {tokens:,} symbols for a model of {shape.params:,} parameters, and a run "
                f"needs at least {_FEWEST_WINDOWS * shape.context:,}. Raise the budget."
            )
        available = splits.train.symbols
        if unique_tokens is not None and unique_tokens > available:
            raise InputError(
                f"A data size of {unique_tokens:,} is more than the {available:,} training symbols that are "
                'left after holding out validation and test. Use a smaller size, or "all".'
            )
        unique_tokens = min(unique_tokens or available, tokens or available)
        recipe = Recipe.for_run(shape, unique_tokens, tokens, tuning or Tuning())
        scoring = scoring or Scoring()
        return cls(
            corpus=splits.train.corpus.digest,
            shape=shape,
            regime="converged" if tokens is None else "budget",
            unique_tokens=min(unique_tokens, recipe.steps * recipe.batch * shape.context),
            seed=seed,
            recipe=recipe,
            piece=piece_for(longest_context or shape.context),
            validation_symbols=min(scoring.validation, splits.validation.symbols),
            test_symbols=min(scoring.test, splits.test.symbols),
        )

    def samples(self, splits: Splits) -> tuple[Sample, Sample, Sample]:
        """What it trains, validates and is tested on."""
        return (
            splits.training_sample(self.unique_tokens, self.seed, self.piece),
            splits.validation_sample(self.validation_symbols, self.piece),
            splits.test_sample(self.test_symbols, self.piece),
        )

    @cached_property
    def id(self) -> str:
        return fingerprint({key: value for key, value in hashed_spec(self).items() if value is not None})

    @property
    def parent(self) -> "Run | None":
        """The pretraining that it starts from, if any."""
        return self.start.parent if self.start else None

    def in_precision(self, precision: Precision) -> "Run":
        start = self.start
        if start and start.parent:
            start = replace(start, parent=start.parent.in_precision(precision))
        return replace(self, precision=precision, start=start)

    @property
    def tokens_per_step(self) -> int:
        return self.recipe.batch * self.shape.context


@dataclass(frozen=True)
class CandidateHistory:
    candidate: Candidate
    validation: list[tuple[int, float]]  # step and bits per symbol, until it won or was dropped


@dataclass(frozen=True)
class Record:
    """What a finished run leaves. `ending` says why it stopped; a run that diverged has no tallies."""

    run: Run
    alphabet: int
    ending: Literal["converged", "capped", "budget", "diverged"]
    steps: int
    best_step: int
    validation: list[tuple[int, float]]  # step and bits per symbol, at each check
    tallies: Tallies
    seconds: float
    train_seconds: float  # without compiling and evaluating
    environment: dict[str, str]
    validated: dict[str, float] = field(default_factory=dict)  # the scored weights' metrics, on validation
    trials: list[CandidateHistory] = field(
        default_factory=list
    )  # of a run with a start; the winner comes first
    untrained: Tallies = field(default_factory=dict)  # with `score_first`
    evaluation_seconds: float = 0.0
    devices: int = 1
    packed: bool = False  # then `seconds` overlap those of other runs, and `train_seconds` are its share
    weights: str | None = None  # their digest, if they are kept

    @classmethod
    def from_json(cls, value: Any) -> "Record":
        record = _RECORD.validate_python(value)
        check_id(record.run.id, value.get("id"))
        return record

    def to_json(self) -> Any:
        return {"id": self.run.id, **_RECORD.dump_python(self, mode="json")}

    @property
    def failed(self) -> bool:
        return self.ending == "diverged"

    @property
    def tokens(self) -> int:
        """Symbols seen."""
        return self.steps * self.run.tokens_per_step

    @property
    def flops(self) -> int:
        """With those of the candidates that were dropped."""
        steps = self.steps + sum(trial.validation[-1][0] for trial in self.trials[1:])
        return steps * self.run.tokens_per_step * self.run.shape.flops_per_token(self.alphabet)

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
