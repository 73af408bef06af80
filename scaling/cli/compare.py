"""compare: a study of one transfer, without a study file."""

from typing import Annotated, Any

import typer

from scaling.cli import study
from scaling.cli.corpus_flags import with_corpus_options
from scaling.cli.terminal import JsonOption
from scaling.parsing.header import shown


def _sizes(help: str, default: str) -> Any:
    return typer.Option(help=f"{help} Several may be given, with commas.", show_default=default)


@with_corpus_options
def compare(
    alien: Annotated[str, typer.Argument(help="The corpus to pretrain on: a catalogue name or a path.")],
    local: Annotated[str, typer.Argument(help="The corpus to learn afterwards.")],
    data: Annotated[str | None, _sizes("Local data sizes.", "1k,4k,16k,64k")] = None,
    params: Annotated[str, typer.Option(help="Model size without embeddings.")] = "30k",
    alien_data: Annotated[str | None, _sizes("The alien's training set size.", "500k")] = None,
    alien_params: Annotated[str | None, _sizes("Further model sizes, for a sweep.", "none")] = None,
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
    """Measure how much pretraining on ALIEN helps to learn LOCAL. Options for reading apply to the alien."""
    from scaling.data import Source
    from scaling.study.file import study_of

    sources = Source.parse(alien, **options), Source.parse(local)
    names = [
        shown(source.name or source.dataset or source.paths[0].absolute().name or "corpus", 30)
        for source in sources
    ]
    if names[0] == names[1] and sources[0] != sources[1]:
        names[0] += f" ({sources[0].surrogate or 'alien'})"
    ladders = {"data": data, "alien_data": alien_data, "alien_params": alien_params}
    transfer = {
        "aliens": names[0],
        "local": names[1],
        "params": params,
        "twin": twin,
        "enciphered": enciphered,
    }
    transfer |= {"controls": controls} | {key: sizes.split(",") for key, sizes in ladders.items() if sizes}
    corpora = {
        name: source.model_dump() | {"sweep": False} for name, source in zip(names, sources, strict=True)
    }
    table = {"name": f"{names[0]} to {names[1]}", "seeds": seeds, "corpora": corpora, "transfer": transfer}
    defined = [
        source.model_dump(mode="json") | {"path": source.path and str(source.paths[0].resolve())}
        for source in sources
    ]
    parsed = study_of(table).defined_by(defined).on(device=device, workers=workers)
    results, errors = study.run_and_report(parsed, store := study.store_for(parsed, out), address)
    pair = {**results["transfers"][0], "controls": results["controls"]}
    study.show(results, store, pair if as_json else None)
    if errors:
        raise typer.Exit(1)
