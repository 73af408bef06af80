"""The pretraining, red and blue runs of a transfer."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from scaling.measures.achievement import Field
from scaling.training import Run
from scaling.training.run import Start


@dataclass(frozen=True)
class Arm:
    """One red curve: a run for each local size and seed. A `sweep` is enciphered, at another size."""

    kind: Literal["red", "twin", "enciphered", "sweep"]
    alien_data: int
    runs: list[Run]
    distinct: int | None = None  # of the alien's symbols, if its pretraining corpus holds each many times

    @property
    def parent(self) -> Run:
        return parent_of(self.runs[0])

    @property
    def unique_tokens(self) -> int:
        """The alien's."""
        return self.distinct or self.parent.unique_tokens

    @property
    def needs_key(self) -> bool:
        """Whether most of its candidates go by no symbol's name."""
        start = self.runs[0].start
        return start is not None and 2 * sum(how.by_name for how in start.candidates) < len(start.candidates)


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
    positive: AlienPlan | None = None  # the control that must gain: the local corpus itself, enciphered
    protocol: str = "key"
    fields: list[Field] = field(default_factory=list)  # of tasks, for its red and blue models

    def runs(self) -> Iterator[tuple[Run, str, str, str]]:
        """Each run with its corpus, role and alien. Many come up more than once."""
        for alien in [*self.aliens, *filter(None, [self.positive])]:
            for kind, run in [(arm.kind, run) for arm in alien.arms for run in arm.runs]:
                pretrained_on = f"{alien.name} (twin)" if kind == "twin" else alien.name
                if run.start and not run.start.weights:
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
