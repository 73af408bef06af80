"""Which of a study's runs is meant by a corpus and some sizes."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

from scaling.errors import InputError, known
from scaling.models import Shape
from scaling.models.shape import MAX_PARAMS, MIN_PARAMS
from scaling.sizes import format_size, parse_size
from scaling.study import Plan
from scaling.training import Record, Run

_ROLES = ("sweep", "blue", "pretraining")  # of a corpus's own models, in order of preference


@dataclass(frozen=True)
class Wanted:
    """None leaves the choice open."""

    corpus: str | None
    params: int | str | None
    data: int | str | None
    seed: int
    context: int | None
    alien: str | None
    role: str | None


class _Listed(NamedTuple):
    run: Run
    corpus: str
    role: str
    alien: str
    data: int  # on the study's data axis


def choose(plan: Plan, records: dict[Run, Record], wanted: Wanted) -> tuple[str, str]:
    """The name of the run's corpus, and its id."""
    left = [one for one in _listed(plan) if one.run in records and not records[one.run].failed]
    names = list(dict.fromkeys(one.corpus for one in left))
    if not names:
        raise InputError("No run of this study has finished yet.")
    if wanted.corpus is None and len(names) > 1:
        raise InputError(f"Name the corpus: {', '.join(names)}.")
    corpus = known(wanted.corpus or names[0], names, "finished model of the corpus")
    left = [one for one in left if one.corpus == corpus]

    def having(
        what: str, value: Any, of: Callable[[_Listed], Any], show: Callable[[Any], str] = str
    ) -> list[_Listed]:
        if value is None:
            return left
        if found := [one for one in left if of(one) == value]:
            return found
        others = ", ".join(map(show, sorted({of(one) for one in left} - {""}))) or "none"
        raise InputError(f"{corpus} has no such finished model with {what} = {show(value)}. It has {others}.")

    left = having("alien", wanted.alien, lambda one: one.alien)
    roles = {one.role for one in left}
    usual = "red" if wanted.alien else next((role for role in _ROLES if role in roles), None)
    left = having("role", wanted.role or usual, lambda one: one.role)
    if len(aliens := dict.fromkeys(one.alien for one in left)) > 1:
        raise InputError(f"Name the alien: {', '.join(aliens)}.")
    left = having("context", wanted.context, lambda one: one.run.shape.context)
    params = _size(wanted.params, {one.run.shape.params for one in left}, _built)
    left = having("params", params, lambda one: one.run.shape.params, format_size)
    data = _size(wanted.data, {one.data for one in left})
    left = having("data", data, lambda one: one.data, format_size)
    if data is None and corpus in plan.corpora:  # refining may have added more data, for one size alone
        most = max(cell.level for cell in plan.corpora[corpus].swept)
        left = [one for one in left if one.role != "sweep" or one.data <= most] or left
    # All seeds choose the size together, as they do for the report's best model.
    losses = defaultdict(list)
    for one in left:
        losses[_place(one)].append(_validated(records[one.run]))
    best = min(losses, key=lambda place: (place[0], fmean(losses[place])))
    left = [one for one in left if _place(one) == best]
    left = having("seed", wanted.seed, lambda one: one.run.seed)
    return corpus, left[0].run.id


def _listed(plan: Plan) -> Iterator[_Listed]:
    for name, corpus in plan.corpora.items():
        yield from (_Listed(cell.run, name, "sweep", "", cell.level) for cell in corpus.cells)
    for local in plan.transfers:
        yield from dict.fromkeys(_Listed(*entry, entry[0].unique_tokens) for entry in local.runs())


def _place(one: _Listed) -> tuple[tuple[int, ...], Shape, bool]:
    """All but the seed. The first part is least for the most context and data."""
    alien_data = one.run.parent.unique_tokens if one.run.parent else 0
    return (-one.run.shape.context, -one.data, -alien_data), one.run.shape, bool(one.run.start)


def _validated(record: Record) -> float:
    return min(bits for _, bits in record.validation)


def _size(size: int | str | None, sizes: set[int], built: Callable[[int], int] = int) -> int | None:
    """The one of `sizes` that is meant: as it is, as the study file has it, or as the report rounds it."""
    if size is None:
        return None
    count = parse_size(size)
    meant = [one for one in (count, built(count)) if one in sizes]
    meant += [one for one in sorted(sizes) if format_size(count) in (format_size(one), format_size(one, 2))]
    return meant[0] if meant else count


def _built(params: int) -> int:
    return Shape.of_size(params).params if MIN_PARAMS <= params <= MAX_PARAMS else params
