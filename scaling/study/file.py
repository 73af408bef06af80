"""The study file."""

import math
import sys
from collections import Counter
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from scaling.cluster.compute import Compute
from scaling.data import CATALOGUE, MarkovSource, Source
from scaling.data.sources import PLANTED
from scaling.errors import InputError, known, suggest
from scaling.models.architecture import DEFAULT_ARCHITECTURE, Architecture, architecture_named
from scaling.parsing.corpus_options import MAX_FOLDS
from scaling.parsing.sizes import parse_size
from scaling.parsing.toml_files import Name, explain, parse_toml, read_toml
from scaling.storage.folder import fingerprint
from scaling.storage.paths import user_path
from scaling.study.coordinates import SETTINGS, Settings
from scaling.training import Scoring, Tuning

Protocol = Literal["key", "relabelled", "mixed"]

_PARAMS_PER_SYMBOL = 16
_PACKAGE = Path(__file__).parents[1]
# A wheel holds the built-in studies inside the package; a checkout has them beside it.
_BUILT_IN = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def parse_data_size(size: object) -> int | None:
    """A size, or None for "all"."""
    return None if size is None or str(size).strip().lower() == "all" else parse_size(size)


_one_or_many = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
_CorpusNames = Annotated[list[Name], Field(min_length=1), _one_or_many]
_Size = Annotated[int, BeforeValidator(parse_size)]
_Sizes = Annotated[list[_Size], Field(min_length=1), _one_or_many]
_Folds = Annotated[int, Field(ge=1, le=MAX_FOLDS, strict=True)]
_SettingValues = Annotated[
    list[Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)]], Field(min_length=1), _one_or_many
]
_DataSizes = Annotated[
    list[Annotated[int | None, BeforeValidator(parse_data_size)]], Field(min_length=1), _one_or_many
]


class Member(Source):
    """A corpus in a study.

    Its `data` and `folds` replace the sweep's. Without `sweep`, it is for transfers.
    """

    data: _DataSizes | None = None
    folds: _Folds | None = None
    sweep: bool = True


class Sweep(BaseModel):
    """What varies. In `data`, None stands for "all". With `tokens` or `flops` the regime is budget."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    params: _Sizes = [200, 800, 3_000, 12_000, 50_000, 200_000]
    data: _DataSizes | None = None
    tokens: _Sizes | None = None
    flops: _Sizes | None = None
    context: _Sizes = [64]
    cross: _Size | None = None
    params_per_symbol: float | None = Field(default=None, gt=0, strict=True)
    folds: _Folds | None = None
    settings: dict[str, _SettingValues] = {}  # in a file, each is a key of [sweep] itself

    @model_validator(mode="before")
    @classmethod
    def _gather_settings(cls, table: Any) -> Any:
        if not isinstance(table, dict) or not (named := table.keys() & SETTINGS):
            return table
        others = {key: value for key, value in table.items() if key not in named}
        return others | {"settings": {name: table[name] for name in named}}

    @property
    def setting_grid(self) -> list[Settings]:
        """Every combination. With no setting swept there is one, which is empty."""
        names = sorted(known(name, SETTINGS, "setting") for name in self.settings)
        grid = product(*(sorted(set(self.settings[name])) for name in names))
        return [tuple(zip(names, values, strict=True)) for values in grid]

    @property
    def most_params_per_symbol(self) -> float:
        """A model far above what its data needs teaches nothing. Sizes that are asked for are all trained."""
        chosen = self.budgets or self.model_fields_set & {"params", "cross"}
        return self.params_per_symbol or (math.inf if chosen else _PARAMS_PER_SYMBOL)

    @property
    def budgets(self) -> list[int] | None:
        return self.tokens or self.flops

    @model_validator(mode="after")
    def _one_budget(self) -> Self:
        if self.tokens and self.flops:
            raise InputError("Give tokens or flops, not both.")
        return self


class Refine(BaseModel):
    """An extra budget for narrowing open findings, and how far the ladders may grow for it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    runs: int | None = Field(default=None, ge=1, le=100_000, strict=True)
    flops: _Size | None = None
    within: float = Field(default=2, gt=1, allow_inf_nan=False)  # an interval of this factor is narrow enough
    growth: float = Field(default=16, ge=1, allow_inf_nan=False)  # a ladder grows by at most this factor

    @model_validator(mode="after")
    def _has_budget(self) -> Self:
        if not (self.runs or self.flops):
            raise InputError("State the extra budget, like refine = { runs = 30 } or { flops = 1e13 }.")
        return self


class Transfer(BaseModel):
    """Each alien against each local corpus. A name is one of the study's corpora, or of the catalogue's."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    local: _CorpusNames
    aliens: Annotated[list[Name], _one_or_many] = []  # with none, the controls are compared alone
    checkpoints: dict[Name, str] = {}  # aliens that come trained, each like DIR:RUN_ID
    data: _Sizes | None = None  # the local ladder
    params: _Size = 30_000
    context: _Size | None = None  # by default, the sweep's longest
    protocol: Protocol = "key"
    alien_data: _Sizes = [500_000]  # the largest is the comparison's, and any others make a sweep
    alien_params: Annotated[list[_Size], _one_or_many] = []  # further model sizes, for a sweep
    passes: int = Field(default=4, ge=1, le=1000)  # over `alien_data`, in pretraining
    seeds: int | None = Field(default=None, ge=2, le=1000)
    twin: bool = True
    enciphered: bool = True
    controls: bool = True

    @property
    def sweeps(self) -> bool:
        return len(set(self.alien_data)) > 1 or bool(self.alien_params)

    @model_validator(mode="after")
    def _checkpoints_are_as_they_are(self) -> Self:
        fixed = sorted(self.model_fields_set & {"params", "context", "alien_params"})
        if self.checkpoints and (fixed or self.protocol == "relabelled"):
            raise InputError(f"A checkpoint is trained already, so `{[*fixed, 'protocol'][0]}` cannot apply.")
        return self


class Study(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: Name
    seeds: int = Field(default=3, ge=1, le=1000)
    model: str = DEFAULT_ARCHITECTURE
    corpora: dict[Name, Member] = {}
    sweep: Sweep = Sweep()
    training: Tuning = Tuning()
    scoring: Scoring = Scoring()
    compute: Compute = Compute()
    tasks: Annotated[list[str], _one_or_many] = []  # built-in fields, or files of them
    refine: Refine | None = None
    transfer: Annotated[list[Transfer], _one_or_many] = []

    _origin: str | None = None

    @property
    def origin(self) -> str | None:
        """A hash of where it is defined, which tells apart two studies that happen to have one name."""
        return self._origin

    def defined_by(self, source: Any) -> "Study":
        copy = self.model_copy()
        copy._origin = fingerprint(source)
        return copy

    @property
    def architecture(self) -> type[Architecture]:
        return architecture_named(self.model)

    def on(self, **settings: Any) -> "Study":
        return self.model_copy(update={"compute": with_settings(self.compute, **settings)})

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        if not self.transfer and not any(member.sweep for member in self.corpora.values()):
            raise InputError('corpora is missing. Add a [corpora] table with a line like latin = "vulgate".')
        if self.tasks and self.compute.keep in ("first-seed", "none"):
            raise InputError(
                "tasks: every model's weights are needed to give it tasks. Leave out compute.keep."
            )
        architecture_named(self.model)
        if not any(member.sweep for member in self.corpora.values()):
            idle = [f"sweep.{key}" for key in sorted(self.sweep.model_fields_set - {"context"})]
            if idle := idle + ["refine"] * bool(self.refine):
                raise InputError(
                    f"{idle[0]} applies to swept corpora, and this study has only transfers. Leave it out, "
                    "or sweep a corpus."
                )
        names, pairs = [*self.corpora, *CATALOGUE], Counter[tuple[str, str]]()
        for transfer in self.transfer:
            if unknown := [name for name in (*transfer.local, *transfer.aliens) if name not in names]:
                raise InputError(f"transfer: there is no corpus {unknown[0]!r}. {suggest(unknown[0], names)}")
            if not (transfer.aliens or transfer.checkpoints or transfer.controls):
                raise InputError("transfer: with no aliens and no controls, there is nothing to compare.")
            if (transfer.seeds or self.seeds) < 2:
                raise InputError("transfer: one seed cannot tell a gap from luck. Use at least 2.")
            pairs.update(product([*transfer.aliens, *transfer.checkpoints], transfer.local))
        if twice := [pair for pair, count in pairs.items() if count > 1]:
            raise InputError(f"transfer: {twice[0][0]!r} is compared with {twice[0][1]!r} twice. Keep one.")
        return self


_TABLES: dict[str, type[BaseModel]] = {
    "sweep": Sweep,
    "training": Tuning,
    "scoring": Scoring,
    "compute": Compute,
    "refine": Refine,
    "transfer": Transfer,
}


def with_settings(compute: Compute, **settings: Any) -> Compute:
    """With those of the settings that are not None."""
    try:
        return Compute(
            **compute.model_dump() | {key: value for key, value in settings.items() if value is not None}
        )
    except ValidationError as error:
        raise InputError(_explain(error)) from error


def read_study(study: str | Path) -> Study:
    """From a file, a built-in name or, for `-`, standard input. Paths in a file are relative to it."""
    if study == "-":
        return _rooted(study_of(parse_toml(sys.stdin.buffer, "The study")), Path())
    path = _locate(str(study))
    try:
        parsed = _rooted(Study.model_validate({"name": path.stem} | read_toml(path)), path.parent)
    except ValidationError as error:
        raise InputError(f"{path}: {_explain(error)}") from error
    for name, member in parsed.corpora.items():
        sources = [member, *(member.mixture or {}).values()]
        if any(path.resolve().is_relative_to(given.resolve()) for one in sources for given in one.paths):
            raise InputError(
                f"The corpus {name!r} would include {path} itself. Give the texts a folder of their own, "
                'or use a glob like "*.txt".'
            )
    return parsed.defined_by(path.name if path.parent == _BUILT_IN else str(path.resolve()))


def _rooted(study: Study, folder: Path) -> Study:
    corpora = {name: member.within(folder) for name, member in study.corpora.items()}
    tasks = [str(folder / user_path(name)) if "." in name or "/" in name else name for name in study.tasks]

    def rooted(one: Transfer) -> Transfer:
        places = {
            name: at if "://" in at else f"{folder.absolute() / user_path(at)}"
            for name, at in one.checkpoints.items()
        }
        return one.model_copy(update={"checkpoints": places}) if places else one

    transfers = list(map(rooted, study.transfer))
    return study.model_copy(update={"corpora": corpora, "tasks": tasks, "transfer": transfers})


def study_of(table: dict[str, Any]) -> Study:
    """A study from what its file would hold."""
    try:
        return Study.model_validate(table)
    except ValidationError as error:
        raise InputError(_explain(error)) from error


def _locate(study: str) -> Path:
    built_in = {path.stem: path for path in _BUILT_IN.glob("*.toml")}
    if study in built_in and not Path(study).is_file():
        return built_in[study]
    if not (path := user_path(study)).is_file():
        raise InputError(
            f"{study!r} is neither a study file nor a built-in study. {suggest(study, built_in)}"
        )
    return path


def _explain(error: ValidationError) -> str:
    return explain(error, _cure_for_unknown)


def _cure_for_unknown(keys: list[str]) -> str:
    planted = PLANTED.get("".join(keys[2:3]), MarkovSource)
    by_depth: list[type[BaseModel]] = [Study, _TABLES.get(keys[0], Study), Member, planted]
    homes = [f"under [{name}]" for name, other in _TABLES.items() if keys[-1] in other.model_fields]
    homes = ["above the first table"] if keys[-1] in Study.model_fields else homes
    return f"It belongs {homes[0]}." if homes else suggest(keys[-1], by_depth[len(keys) - 1].model_fields)
