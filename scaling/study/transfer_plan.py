"""From a study's `[[transfer]]` tables to pretraining, red and blue runs."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any, Literal

from scaling.data import Corpus, Sample, Source, Splits, load_corpus, split
from scaling.data.decontamination import decontaminate
from scaling.data.holdout.passages import HELD_OUT
from scaling.data.loading import surrogate_of
from scaling.data.splits import piece_for
from scaling.data.synthetic.surrogates import ORDER, PERIOD, Surrogate
from scaling.errors import InputError
from scaling.measures.screening.survey import FEWEST_TESTED
from scaling.study.file import Study, Transfer
from scaling.training import Run
from scaling.training.run import Start
from scaling.training.warm_start import AS_WRITTEN, ENCIPHERED, shared_symbols

_DEFAULT_DATA = (1000, 4000, 16_000, 64_000)
_MOST_WITHHELD = 2_000_000  # symbols of each held-out split, besides those that are scored
_SPARE = 1.1 / (1 - 2 * HELD_OUT)  # a pretraining corpus has splits of its own


@dataclass(frozen=True)
class Arm:
    """One red curve: a run for each local size and seed. A `sweep` is enciphered, at another size."""

    kind: Literal["red", "twin", "enciphered", "sweep"]
    alien_data: int
    runs: list[Run]


@dataclass(frozen=True)
class AlienPlan:
    name: str
    about: dict[str, Any]
    control: bool
    alien_data: int  # the distinct symbols that every alien is meant to have
    withheld: float  # the share of it that a local corpus's held-out passages have too
    shared_symbols: int
    arms: list[Arm]


@dataclass(frozen=True)
class LocalPlan:
    name: str
    about: dict[str, Any]
    too_small: str | None
    aliens: list[AlienPlan]

    def runs(self) -> Iterator[tuple[Run, str, str, str]]:
        """Each run with its corpus, role and alien. Many come up more than once."""
        for alien in self.aliens:
            for kind, run in [(arm.kind, run) for arm in alien.arms for run in arm.runs]:
                pretrained_on = f"{alien.name} (twin)" if kind == "twin" else alien.name
                yield parent_of(run), pretrained_on, "pretraining", ""
                yield from ((blue, self.name, "blue", "") for blue in (plain(run), searched(run)))
                yield run, self.name, "enciphered" if kind == "sweep" else kind, alien.name


def parent_of(red: Run) -> Run:
    """Its pretraining."""
    assert red.parent
    return red.parent


def plain(red: Run) -> Run:
    """The run that keeps nothing. It is a candidate of both colours."""
    return replace(red, start=None)


def searched(red: Run) -> Run:
    """Blue's other candidates: red's own, with an untrained model in the alien's place."""
    assert red.start
    return replace(red, start=Start(None, red.start.candidates))


@dataclass
class TransferPlanner:
    """`corpora` gathers, by digest, all that the runs need."""

    study: Study
    corpora: dict[str, Corpus] = field(default_factory=dict)
    _splits: dict[str, Splits] = field(default_factory=dict)

    def plans(self) -> list[LocalPlan]:
        return [self._local(transfer, name) for transfer in self.study.transfer for name in transfer.local]

    def _source(self, name: str) -> Source:
        return self.study.corpora.get(name) or Source(name=name)

    def _load(self, name: str) -> Corpus:
        try:
            return load_corpus(self._source(name))
        except InputError as error:
            raise InputError(f"Corpus {name!r}: {error}") from error

    def _split(self, corpus: Corpus) -> Splits:
        if corpus.digest not in self._splits:
            self._splits[corpus.digest] = split(corpus)
        return self._splits[corpus.digest]

    def _too_small(self, local: Corpus) -> str | None:
        needed = round(FEWEST_TESTED / HELD_OUT)
        if local.symbols < needed:
            return f"The local corpus is too small: it has {local.symbols:,} symbols and needs {needed:,}."
        return None

    @cached_property
    def _locals(self) -> list[Corpus]:
        corpora = map(
            self._load, sorted({name for transfer in self.study.transfer for name in transfer.local})
        )
        return sorted((corpus for corpus in corpora if not self._too_small(corpus)), key=lambda c: c.digest)

    @cached_property
    def _held_out(self) -> list[tuple[Corpus, Sample]]:
        found = []
        for local in self._locals:
            splits, scoring = self._split(local), self.study.scoring
            piece = piece_for(max(self.study.sweep.context))
            scored = (
                splits.validation_sample(scoring.validation, piece),
                splits.test_sample(scoring.test, piece),
            )
            rest = (part.sample(_MOST_WITHHELD, 0, 1 << 16) for part in (splits.validation, splits.test))
            found += [(local, sample) for sample in (*scored, *rest)]
        return found

    def _local(self, transfer: Transfer, name: str) -> LocalPlan:
        local, about = self._load(name), self._source(name).about()
        if reason := self._too_small(local):
            aliens = [AlienPlan(a, self._source(a).about(), False, 0, 0.0, 0, []) for a in transfer.aliens]
            return LocalPlan(name, about, reason, aliens)
        self.corpora[local.digest] = local
        aliens = [self._alien(transfer, local, alien) for alien in transfer.aliens]
        first = next((one for one in self.study.transfer if one.controls and name in one.local), None)
        if transfer is first:  # a local corpus gets its controls once
            aliens += self._controls(transfer, local)
        return LocalPlan(name, about, None, aliens)

    def _pretraining_corpus(self, name: str, symbols: int) -> Corpus:
        """It depends on no other size in the study, so adding one changes no run."""
        alien = self._load(name)
        try:
            corpus = decontaminate(alien, round(_SPARE * symbols), self._held_out)
            self._split(corpus)
        except InputError as error:
            raise InputError(
                f"Too little of the alien {name!r} is left to pretrain on, once the local corpora's held-out "
                f"passages are taken out ({str(error).removesuffix('.')})."
            ) from error
        return corpus

    def _alien(self, transfer: Transfer, local: Corpus, name: str) -> AlienPlan:
        alien = self._pretraining_corpus(name, most := max(transfer.alien_data))
        shared, available = len(shared_symbols(alien, local)[0]), self._split(alien).train.symbols
        reds = self._reds(transfer, local, alien, transfer.params, most, bool(shared))
        arms = [Arm("red", most, reds)]
        if transfer.twin:
            twin = surrogate_of(alien, Surrogate("markov", ORDER, PERIOD, 0))
            arms.append(
                Arm("twin", most, self._reds(transfer, local, twin, transfer.params, most, bool(shared)))
            )
        if transfer.enciphered or transfer.sweeps:
            runs = self._reds(transfer, local, alien, transfer.params, most, False) if shared else reds
            arms.append(Arm("enciphered", most, runs))
        others = [
            (transfer.params, size)
            for size in sorted(set(transfer.alien_data))
            if size < min(most, available)
        ]
        others += [(params, most) for params in sorted(set(transfer.alien_params) - {transfer.params})]
        arms += [
            Arm(
                "sweep",
                data,
                self._reds(transfer, local, self._pretraining_corpus(name, data), params, data, False),
            )
            for params, data in others
        ]
        return AlienPlan(
            name, self._source(name).about(), False, most, alien.reading["withheld"], shared, arms
        )

    def _controls(self, transfer: Transfer, local: Corpus) -> Iterator[AlienPlan]:
        """Noise over the local corpus's alphabet, as long as any alien."""
        most = max(transfer.alien_data)
        for kind in ("noise", "repeated-noise"):
            surrogate = Surrogate(kind, ORDER, PERIOD, 0, round(_SPARE * most))
            noise = surrogate_of(local, surrogate)
            shared = len(shared_symbols(noise, local)[0])
            about = {"title": "Synthetic control", "synthetic": True}
            arm = Arm("red", most, self._reds(transfer, local, noise, transfer.params, most, bool(shared)))
            yield AlienPlan(kind.replace("-", " "), about, True, most, 0.0, shared, [arm])

    def _reds(
        self,
        transfer: Transfer,
        local: Corpus,
        alien: Corpus,
        params: int,
        data: int,
        as_written: bool,
    ) -> list[Run]:
        """Every alien sees as many symbols, so a small one is repeated more often."""
        self.corpora[alien.digest] = alien
        study, shape = self.study, self.study.architecture.of_size(params, max(self.study.sweep.context))
        splits, theirs = self._split(local), self._split(alien)
        sizes = sorted(set(transfer.data or [size for size in _DEFAULT_DATA if size <= splits.train.symbols]))
        runs = []
        for size, seed in product(sizes, range(transfer.seeds or study.seeds)):
            settings: dict[str, Any] = {"seed": seed, "tuning": study.training, "scoring": study.scoring}
            unique = min(data, theirs.train.symbols)
            parent = Run.plan(theirs, shape, unique_tokens=unique, tokens=transfer.passes * data, **settings)
            start = Start(parent, AS_WRITTEN if as_written else ENCIPHERED, score_first=True)
            runs.append(replace(Run.plan(splits, shape, unique_tokens=size, **settings), start=start))
        return runs
