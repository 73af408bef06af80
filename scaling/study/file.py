"""The study file."""

import re
import tomllib
from collections import Counter
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Self

import webencodings
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from scaling.data import CATALOGUE, MarkovSource, Source, StepsSource
from scaling.data.civilizations import Civilization
from scaling.errors import InputError, suggest
from scaling.sizes import parse_size
from scaling.storage import user_path
from scaling.study.compute import Compute
from scaling.training import Scoring, Tuning

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the built-in studies inside the package; a checkout has them beside it.
_BUILT_IN = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
_MAX_BYTES = 1 << 20


def _printable(name: str) -> str:
    if not name.strip() or len(name) > 100 or re.search(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]", name):
        raise InputError(
            "A name needs 1 to 100 characters, with no tabs, line breaks or other control codes."
        )
    return name


def parse_data_size(size: object) -> int | None:
    """A size, or None for "all"."""
    return None if str(size).strip().lower() == "all" else parse_size(size)


_one_or_many = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
_Name = Annotated[str, AfterValidator(_printable)]
_Names = Annotated[list[_Name], Field(min_length=1), _one_or_many]
_Size = Annotated[int, BeforeValidator(parse_size)]
_Sizes = Annotated[list[_Size], Field(min_length=1), _one_or_many]
_DataSizes = Annotated[
    list[Annotated[int | None, BeforeValidator(parse_data_size)]], Field(min_length=1), _one_or_many
]


class Member(Source):
    """A corpus in a study. Its own `data` replaces the sweep's. Without `sweep`, it is for transfers."""

    data: _DataSizes | None = None
    sweep: bool = True

    @model_validator(mode="before")
    @classmethod
    def _bare_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value


class Sweep(BaseModel):
    """What varies. In `data`, None stands for "all". With `tokens` or `flops` the regime is budget."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    params: _Sizes = [200, 800, 3_000, 12_000, 50_000, 200_000]
    data: _DataSizes | None = None
    tokens: _Sizes | None = None
    flops: _Sizes | None = None
    context: _Sizes = [64]
    cross: _Size | None = None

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

    local: _Names
    aliens: Annotated[list[_Name], _one_or_many]  # with none, the controls are compared alone
    data: _Sizes | None = None  # the local ladder
    params: _Size = 30_000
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


class Study(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: _Name
    seeds: int = Field(default=3, ge=1, le=1000)
    corpora: dict[_Name, Member] = {}
    sweep: Sweep = Sweep()
    training: Tuning = Tuning()
    scoring: Scoring = Scoring()
    compute: Compute = Compute()
    refine: Refine | None = None
    transfer: Annotated[list[Transfer], _one_or_many] = []

    def on(self, **settings: Any) -> "Study":
        """With those settings of [compute] that are not None."""
        given = self.compute.model_dump() | {
            key: value for key, value in settings.items() if value is not None
        }
        try:
            return self.model_copy(update={"compute": Compute(**given)})
        except ValidationError as error:
            raise InputError(_explain(error)) from error

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        if not self.transfer and not any(member.sweep for member in self.corpora.values()):
            raise InputError('corpora is missing. Add a [corpora] table with a line like latin = "vulgate".')
        known, pairs = [*self.corpora, *CATALOGUE], Counter[tuple[str, str]]()
        for transfer in self.transfer:
            if unknown := [name for name in (*transfer.local, *transfer.aliens) if name not in known]:
                raise InputError(f"transfer: there is no corpus {unknown[0]!r}. {suggest(unknown[0], known)}")
            if not (transfer.aliens or transfer.controls):
                raise InputError("transfer: with no aliens and no controls, there is nothing to compare.")
            if (transfer.seeds or self.seeds) < 2:
                raise InputError("transfer: one seed cannot tell a gap from luck. Use at least 2.")
            pairs.update(product(transfer.aliens, transfer.local))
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
_PLANTED: dict[str, type[BaseModel]] = {"steps": StepsSource, "civilization": Civilization}


def read_study(study: str | Path) -> Study:
    """A study from its file or built-in name. Paths in it are relative to the file."""
    path = _locate(str(study))
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is over 1 MB, too large for a study file. Is it a corpus?")
        table = tomllib.loads(webencodings.decode(path.read_bytes(), "utf-8", "strict")[0])
        parsed = Study.model_validate({"name": path.stem} | table)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f'{path} is not valid TOML: {error}. Sizes like "4.1M" and other text need straight quotes, '
            "and a path with backslashes needs single ones."
        ) from error
    except ValidationError as error:
        raise InputError(f"{path}: {_explain(error)}") from error
    corpora = dict(parsed.corpora)
    for name, member in parsed.corpora.items():
        if member.path:
            texts = path.parent / user_path(member.path)
            if path.resolve().is_relative_to(texts.resolve()):
                raise InputError(
                    f"The corpus {name!r} would include {path} itself. Give the texts a folder of their own, "
                    'or use a glob like "*.txt".'
                )
            corpora[name] = member.model_copy(update={"path": texts})
    return parsed.model_copy(update={"corpora": corpora})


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
    """The first problem. A mistyped key comes first, since it is also why the right key is missing."""
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    keys = [key for key in problem["loc"] if isinstance(key, str) and key != "[key]"]
    where = ".".join(key if key.isprintable() else repr(key) for key in keys)
    if problem["type"] == "extra_forbidden":
        planted = _PLANTED.get("".join(keys[2:3]), MarkovSource)
        by_depth: list[type[BaseModel]] = [Study, _TABLES.get(keys[0], Study), Member, planted]
        table = by_depth[len(keys) - 1]
        homes = [name for name, other in _TABLES.items() if keys[-1] in other.model_fields]
        homes = (
            ["above the first table"] if keys[-1] in Study.model_fields else [f"under [{h}]" for h in homes]
        )
        cure = f"It belongs {homes[0]}." if homes else suggest(keys[-1], table.model_fields)
        return f"unknown key {where}. {cure}"
    if problem["type"] == "missing":
        return f"{where} is missing."
    if problem["type"] == "value_error":
        return f"{where}{': ' * bool(where)}{problem['ctx']['error']}"
    if problem["type"] == "model_type":
        example = " like { runs = 30 }" if where == "refine" else ""
        return f"{where}: expected a table{example}, not {problem['input']!r}."
    return f"{where}: {problem['msg']}, but it is {problem['input']!r}."
