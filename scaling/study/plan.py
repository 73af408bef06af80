"""From a study to the runs that it needs."""

import logging
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import Any, Literal

from scaling.data import Corpus, Source, Splits, load_corpus, split
from scaling.data.splits import copies_note
from scaling.errors import InputError
from scaling.laws.thresholds.limits import second_level
from scaling.measures.achievement import Field
from scaling.measures.achievement.fields import union
from scaling.measures.screening.survey import FEWEST_SYMBOLS
from scaling.models import Architecture
from scaling.study.coordinates import SETTINGS, Coordinates, Settings
from scaling.study.file import Member, Study
from scaling.study.folds import folds_of
from scaling.study.transfer_plan import LocalPlan
from scaling.study.transfer_planner import TransferPlanner
from scaling.training import Run
from scaling.training.pace import expected_tokens
from scaling.training.run import Precision

logger = logging.getLogger(__name__)

Axis = Literal["unique_tokens", "tokens", "flops"]

_MAX_RUNS = 200_000
_FEWEST_SIZES = 4  # of model, at any data size; with fewer, a study does not ask what size is needed
_DECAY_CHECKS = (0.5, 2.0)
_ALWAYS_KEPT = 1_100_000  # parameters; by default, only the first seed of a larger model is kept
_DEFAULT_DATA = [FEWEST_SYMBOLS * 2**k for k in range(10)]  # a corpus gets the seven largest that it can fill


@dataclass(frozen=True)
class Cell:
    """A run in a sweep. `level` is its size along the study's data axis."""

    level: int
    run: Run
    refined: bool = False  # added to narrow a finding, and not by the sweep
    settings: Settings = ()
    check: bool = False  # it tests the recipe's regularisation, and is no part of any curve
    restarted: bool = False  # it stalled, and another attempt has taken its place
    params: int | None = None  # the size that it stands for, if its shape is a rival of the dial's own

    @property
    def coordinates(self) -> Coordinates:
        shape = self.run.shape
        return Coordinates(
            shape.name, self.params or shape.params, self.level, shape.context, self.settings, self.run.seed
        )


@dataclass(frozen=True)
class CorpusPlan:
    digest: str
    alphabet: int
    about: dict[str, Any]
    cells: list[Cell]
    fields: list[Field] = field(default_factory=list)  # of tasks, for its models
    surrogate_of: str | None = None  # the study's corpus that this is the Markov surrogate of
    folds: dict[str, int] = field(default_factory=dict)  # each one's alphabet, by digest

    @property
    def swept(self) -> list[Cell]:
        return [cell for cell in self.cells if not (cell.refined or cell.check)]

    @classmethod
    def of(cls, source: Source, corpus: Corpus, cells: list[Cell]) -> "CorpusPlan":
        return cls(corpus.digest, len(corpus.alphabet), source.about(), cells)


def as_corpus(local: LocalPlan) -> CorpusPlan:
    """A transfer's red and blue runs, to be given its fields of tasks."""
    runs = dict.fromkeys(run for run, _, role, _ in local.runs() if role != "pretraining")
    cells = [Cell(run.unique_tokens, run) for run in runs]
    return CorpusPlan(cells[0].run.corpus if cells else "", 0, local.about, cells, local.fields)


@dataclass(frozen=True)
class Plan:
    name: str
    axis: Axis
    corpora: dict[str, CorpusPlan]
    transfers: list[LocalPlan] = field(default_factory=list)
    alphabets: dict[str, int] = field(default_factory=dict)  # of the transfers' corpora, by digest
    precision: Precision = "float32"
    keep: str = "auto"
    origin: str | None = field(
        default=None, compare=False, repr=False
    )  # a hash of where its study is defined

    @property
    def digests(self) -> set[str]:
        """Of every corpus that it needs."""
        return set(self._alphabets)

    def continues(self, last: "Plan") -> bool:
        """Whether it is the study that was `last` run under its name: of the same file, or grown from it."""
        if self.origin in (None, last.origin):
            return True
        if last.origin is None:  # a store of format 1 does not say
            return bool(self.digests & last.digests or self.corpora.keys() & last.corpora.keys())
        return last.given_digests <= self.given_digests

    @property
    def given_digests(self) -> set[str]:
        """Of the swept and the local corpora."""
        return {run.corpus for run in self.runs() if run.start} | {
            one.digest for one in self.corpora.values()
        }

    def transfers_by_local(self) -> dict[str, list[LocalPlan]]:
        """A local corpus has a plan for each table that names it."""
        names = dict.fromkeys(local.name for local in self.transfers)
        return {name: [local for local in self.transfers if local.name == name] for name in names}

    def runs(self) -> dict[Run, str]:
        """Every distinct run, with the name of its corpus."""
        return self._runs

    @cached_property
    def _runs(self) -> dict[Run, str]:
        compared = {run: name for local in self.transfers for run, name, *_ in local.runs()}
        return compared | {cell.run: name for name, corpus in self.corpora.items() for cell in corpus.cells}

    @cached_property
    def _alphabets(self) -> dict[str, int]:
        swept = ({corpus.digest: corpus.alphabet} | corpus.folds for corpus in self.corpora.values())
        return self.alphabets | {digest: size for sizes in swept for digest, size in sizes.items()}

    @property
    def revision(self) -> int | None:
        """Of its runs' recipe."""
        return next((run.recipe.revision for run in self.runs()), None)

    @property
    def has_fields(self) -> bool:
        return any(corpus.fields for corpus in self.given_tasks().values())

    def given_tasks(self) -> dict[str, CorpusPlan]:
        """The swept corpora, and each transfer that has fields of tasks as if it were one."""
        return self.corpora | {
            f"{local.name} in transfer {number}": as_corpus(local)
            for number, local in enumerate(self.transfers, 1)
            if local.fields
        }

    def alphabet(self, run: Run) -> int:
        return self._alphabets[run.corpus]

    def kept(self) -> set[Run]:
        """The runs whose weights are kept. Those that others start from always are."""

        def wanted(run: Run) -> bool:
            small = self.keep == "auto" and (run.shape.params <= _ALWAYS_KEPT or self.has_fields)
            return small or self.keep == "all" or (self.keep != "none" and run.seed == 0)

        return {*filter(wanted, self.runs()), *(run.parent for run in self.runs() if run.parent)}

    def in_precision(self, precision: Precision) -> "Plan":
        def convert(value: Any) -> Any:
            if isinstance(value, Run):
                return value.in_precision(precision)
            if isinstance(value, list):
                return list(map(convert, value))
            if isinstance(value, dict):
                return {key: convert(item) for key, item in value.items()}
            if is_dataclass(value) and not isinstance(value, type):
                return replace(
                    value, **{one.name: convert(getattr(value, one.name)) for one in fields(value)}
                )
            return value

        return self if precision == self.precision else replace(convert(self), precision=precision)

    def expected_flops(self, run: Run) -> float:
        """Exact for a budget run. For a converged one it is a rough guess: its length is not known ahead."""
        return expected_tokens(run) * run.shape.flops_per_token(self.alphabet(run))


def make_plan(study: Study) -> tuple[Plan, list[Corpus]]:
    """Prepare every corpus and check every size against it, so that bad input shows before any training."""
    sweep = study.sweep
    sizes = {*sweep.params, *([sweep.cross] if sweep.cross else [])}
    shapes = {study.architecture.of_size(size, context) for size in sizes for context in sweep.context}
    plans, corpora = {}, list[Corpus]()
    for name, member in ((name, member) for name, member in study.corpora.items() if member.sweep):
        try:
            planner = Planner(study, member, [split(corpus) for corpus in folds_of(study, member)])
            folds, cells = [splits.train.corpus for splits in planner.folds], planner.cells(shapes)
            its_fields = _fields(study, whole := load_corpus(member))
        except InputError as error:
            raise InputError(f"Corpus {name!r}: {error}") from error
        if note := copies_note(whole):
            logger.info(f"{name}: {note}")
        plans[name] = replace(
            CorpusPlan.of(member, whole, cells),
            fields=its_fields,
            surrogate_of=_surrogate_of(study, member),
            folds={fold.digest: len(fold.alphabet) for fold in folds} if len(folds) > 1 else {},
        )
        corpora += dict.fromkeys([whole, *folds])
    axis: Axis = "tokens" if sweep.tokens else "flops" if sweep.flops else "unique_tokens"
    transfers = TransferPlanner(study, partial(_fields, study))
    local_plans = transfers.plans()
    alphabets = {digest: len(corpus.alphabet) for digest, corpus in transfers.corpora.items()}
    plan = Plan(study.name, axis, plans, local_plans, alphabets, origin=study.origin)
    return plan, [*corpora, *transfers.corpora.values()]


def _surrogate_of(study: Study, member: Member) -> str | None:
    def original(one: Member) -> dict[str, Any]:
        return one.model_dump(exclude={"surrogate", "order", "surrogate_seed", "data", "folds"})

    same = (
        name for name, one in study.corpora.items() if not one.surrogate and original(one) == original(member)
    )
    return next(same, None) if member.surrogate == "markov" else None


def _fields(study: Study, corpus: Corpus) -> list[Field]:
    """Several have their union too."""
    if not study.tasks:
        return []
    from scaling.measures.achievement.field_file import read_fields

    found = read_fields(study.tasks, corpus)
    return [*found, union("omega", found)] if len(found) > 1 else found


@dataclass(frozen=True)
class Planner:
    """Turns coordinates in a corpus's sweep into runs."""

    study: Study
    member: Member
    folds: list[Splits]  # just one, without cross-validation
    precision: Precision = "float32"

    @property
    def available(self) -> int:
        """The training symbols that every fold has."""
        return min(splits.train.symbols for splits in self.folds)

    @property
    def repeats(self) -> int:
        """Runs at each point. Run r has seed r, and the folds take turns."""
        return max(self.study.seeds, len(self.folds))

    @cached_property
    def data(self) -> list[int]:
        sweep, available = self.study.sweep, self.available
        default = [available] if sweep.budgets else [size for size in _DEFAULT_DATA if size <= available][-7:]
        data = sorted(
            {size or available for size in self.member.data or sweep.data or default or [available]}
        )
        if sweep.budgets and len(data) > 1:
            raise InputError(
                "A sweep of tokens or flops draws on one data size. Give one, or leave data out."
            )
        return data

    def cell(self, shape: Architecture, level: int, settings: Settings, seed: int) -> Cell:
        sweep, splits, tokens = self.study.sweep, self.folds[seed % len(self.folds)], None
        if sweep.budgets:
            tokens = level // (shape.flops_per_token(len(splits.train.corpus.alphabet)) if sweep.flops else 1)
        run = Run.plan(
            splits,
            shape,
            unique_tokens=self.data[0] if sweep.budgets else level,
            tokens=tokens,
            seed=seed,
            longest_context=max(sweep.context),
            tuning=self.study.training,
            scoring=self.study.scoring,
        ).in_precision(self.precision)
        for name, value in settings:
            run = SETTINGS[name](run, value)
        return Cell(level, run, settings=settings)

    def cells(self, shapes: set[Architecture]) -> list[Cell]:
        study, sweep = self.study, self.study.sweep
        levels = sorted(set(sweep.budgets or self.data))
        if (
            len(shapes) * len(levels) * len(sweep.setting_grid) * self.repeats * len(study.corpora)
            > _MAX_RUNS
        ):
            raise InputError(
                f"The sweep comes to more than {_MAX_RUNS:,} runs. Split it into several studies."
            )
        longest, full_ladders = max(sweep.context), (levels[-1], second_level(levels))
        spine = study.architecture.of_size(sweep.cross, longest) if sweep.cross else None

        ordered = sorted(shapes, key=lambda shape: (shape.context, shape.params))
        sizes = sorted({shape.params for shape in shapes})
        seeks_size = len(sizes) >= _FEWEST_SIZES and not sweep.budgets

        def wanted(shape: Architecture, level: int) -> bool:
            if shape.params > max(sweep.most_params_per_symbol * level, sizes[:_FEWEST_SIZES][-1]):
                return False
            if shape.context < longest:
                return level == levels[-1]
            return spine in (None, shape) or level in full_ladders

        places = [place for place in product(ordered, levels) if wanted(*place)]
        cells = [
            cell
            for (shape, level), settings, seed in product(places, sweep.setting_grid, range(self.repeats))
            for cell in self.competing(shape, level, settings, seed, rivals=seeks_size)
        ]
        if seeks_size and not sweep.settings:
            checks = (self.cell(*places[-1], (("weight_decay_scale", scale),), 0) for scale in _DECAY_CHECKS)
            cells += [replace(cell, check=True) for cell in checks]
        return cells

    def competing(
        self, shape: Architecture, level: int, settings: Settings, seed: int, rivals: bool
    ) -> list[Cell]:
        """The dial's shape and any rivals of it. Validation chooses among them, as among settings."""
        cells = [self.cell(shape, level, settings, seed)]
        for trait, rival in shape.rivals().items() if rivals else ():
            cell = self.cell(rival, level, settings, seed)
            cells.append(replace(cell, settings=(*settings, trait), params=shape.params))
        return cells
