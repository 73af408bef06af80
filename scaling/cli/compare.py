"""compare and decipher: one alien against one local corpus, without a study file."""

import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

from scaling.cli import study
from scaling.cli.corpus_flags import apart, with_options_for_both
from scaling.cli.terminal import JsonOption, print_json, print_table
from scaling.errors import InputError
from scaling.parsing.header import shown
from scaling.parsing.sizes import format_size, parse_size
from scaling.storage.paths import STUDY_MARKER, user_path

if TYPE_CHECKING:
    from scaling.data import Corpus, Sample, Source

_DATA = (1000, 4000, 16_000)
_PARAMS, _ALIEN_DATA, _SCORING = "12k", "200k", {"validation": "8k", "test": "32k"}
_MOST_ROWS = 100


def _sizes(help: str, default: str) -> Any:
    return typer.Option(help=f"{help} Several may be given, with commas.", show_default=default)


@with_options_for_both
def compare(
    alien: Annotated[
        str,
        typer.Argument(help="What to pretrain on: a catalogue name or a path. Or a checkpoint, DIR:RUN_ID."),
    ],
    local: Annotated[str, typer.Argument(help="The corpus to learn afterwards.")],
    data: Annotated[str | None, _sizes("Local data sizes.", "1k,4k,16k")] = None,
    params: Annotated[
        str | None, typer.Option(help="Model size without embeddings.", show_default=_PARAMS)
    ] = None,
    context: Annotated[int | None, typer.Option(help="Symbols in a window.", show_default="64")] = None,
    alien_data: Annotated[str, _sizes("The alien's training set size.", _ALIEN_DATA)] = _ALIEN_DATA,
    alien_params: Annotated[str | None, _sizes("Further model sizes, for a sweep.", "none")] = None,
    protocol: Annotated[str, typer.Option(help="key, relabelled or mixed.")] = "key",
    seeds: Annotated[int, typer.Option(min=2, help="Runs at each point.")] = 3,
    twin: Annotated[bool, typer.Option(help="Compare the alien's Markov surrogate too.")] = True,
    enciphered: Annotated[bool, typer.Option(help="Compare it enciphered, sharing no symbol.")] = True,
    controls: Annotated[bool, typer.Option(help="Compare noise and repeated noise too.")] = True,
    out: study.OutOption = None,
    address: study.AddressOption = None,
    device: study.DeviceOption = None,
    workers: study.WorkersOption = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Measure how much pretraining on ALIEN helps to learn LOCAL."""
    from scaling.data import Source
    from scaling.study.checkpoint import Checkpoint
    from scaling.study.file import study_of

    for_alien, for_local = apart(options)
    ours = Source.parse(local, **for_local)
    sources, identity = {_name(ours): ours}, [_identity(ours)]
    transfer: dict[str, Any] = {
        "local": _name(ours),
        "params": params,
        "context": context,
        "protocol": protocol,
    }
    if re.search(":[0-9a-f]{20}$", alien) or (user_path(alien) / STUDY_MARKER).is_file():
        if for_alien:
            raise InputError(f"A checkpoint is not read, so `{next(iter(for_alien))}` does not apply to it.")
        checkpoint = Checkpoint.at(alien)
        name, identity = f"checkpoint {checkpoint.run_id[:8]}", [checkpoint.digest, *identity]
        transfer["checkpoints"] = {name: alien}
    else:
        name = _name(theirs := Source.parse(alien, **for_alien))
        name += f" ({theirs.surrogate or 'alien'})" if sources.get(name, theirs) != theirs else ""
        sources, identity = {name: theirs} | sources, [_identity(theirs), *identity]
        transfer |= {"aliens": name, "params": params or _PARAMS}
    ladders = {"data": data, "alien_data": alien_data, "alien_params": alien_params}
    transfer |= {
        "twin": twin,
        "enciphered": enciphered,
        "controls": controls,
        "data": None if data else _ladder(ours),
    }
    transfer |= {key: sizes.split(",") for key, sizes in ladders.items() if sizes}
    table = {
        "name": f"{name} to {_name(ours)}",
        "seeds": seeds,
        "scoring": _SCORING,
        "corpora": {key: source.model_dump() | {"sweep": False} for key, source in sources.items()},
        "transfer": {key: value for key, value in transfer.items() if value is not None},
    }
    parsed = study_of(table).defined_by(identity).on(device=device, workers=workers)
    results, errors = study.run_and_report(parsed, store := study.store_for(parsed, out), address)
    pair = {**results["transfers"][0], "controls": results["controls"]}
    study.show(results, store, pair if as_json else None)
    if errors:
        raise typer.Exit(1)


@with_options_for_both
def decipher(
    alien: Annotated[
        str, typer.Argument(help="The corpus whose symbols to read in: a catalogue name or a path.")
    ],
    local: Annotated[str, typer.Argument(help="The corpus to read.")],
    data: Annotated[str, typer.Option(help="The most local symbols to search with.")] = "16k",
    seed: Annotated[int, typer.Option(min=0, help="Of that sample, and of the search.")] = 0,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Search for a key that reads LOCAL's symbols as ALIEN's, from their statistics alone."""
    from scaling.data import Source
    from scaling.data.loading import load_by_character
    from scaling.models.ciphers.key import MOST_ALIEN, THOROUGH, find_key
    from scaling.models.ciphers.trigrams import TrigramModel
    from scaling.results.keys import key_json

    theirs, ours = (
        load_by_character(Source.parse(name, **given))
        for name, given in zip((alien, local), apart(options), strict=True)
    )
    model, sample = TrigramModel.fitted(_sample(theirs, MOST_ALIEN, 0)), _sample(ours, parse_size(data), seed)
    key = key_json(find_key(model, sample, seed, THOROUGH).entries(), theirs, ours, sample)
    if as_json:
        print_json(key)
        return
    rows = (
        [f"[{row['symbol']}]", row["count"], f"[{row['reads_as']}]", f"{row['sure']:.0%}"]
        for row in key["entries"]
    )
    print_table(["local symbol", "seen", "reads as", "sure"], list(rows)[:_MOST_ROWS])
    if len(key["entries"]) > _MOST_ROWS:
        print(f"--json gives the {len(key['entries']) - _MOST_ROWS:,} rarer symbols too.")
    print(f"From {format_size(key['data'])} symbols, and {key['sure']:.0%} sure if the two are one language.")
    for title, text in (key["sample"] or {}).items():
        print(f"{title:>5}: {''.join(one if one.isprintable() else ' ' for one in text)}")


def _sample(corpus: "Corpus", size: int, seed: int) -> "Sample":
    """From the training split, as in a study. Nothing is scored here, so a short text is taken whole."""
    from scaling.data import split
    from scaling.data.splits import Part

    if corpus.symbols <= size or not corpus.passages:
        return Part(corpus, corpus.offsets[:-1], corpus.offsets[1:]).sample(size, seed, 256)
    return split(corpus).training_sample(size, seed)


def _ladder(local: "Source") -> list[int] | None:
    """None leaves it to the study, which says why a corpus is too small."""
    from scaling.data.corpus import Split
    from scaling.data.loading import load_by_character

    passages = load_by_character(local).passages
    return [size for size in _DATA if passages and size <= passages.of(Split.TRAIN).symbols] or None


def _name(source: "Source") -> str:
    return shown(source.name or source.dataset or source.paths[0].absolute().name or "corpus", 30)


def _identity(source: "Source") -> Any:
    return source.model_dump(mode="json") | {"path": source.path and str(source.paths[0].resolve())}
