"""corpus list and corpus show."""

from typing import Annotated

import typer

from scaling.cli.terminal import JsonOption, print_json, print_table

CorpusArgument = Annotated[str, typer.Argument(help="A catalogue name, or a text file, folder or glob.")]
EncodingOption = Annotated[str, typer.Option(help="The encoding of text files that have no byte-order mark.")]

app = typer.Typer(no_args_is_help=True, help="See the catalogue, and what is read from a corpus.")


@app.command("list")
def list_catalogue(as_json: JsonOption = False) -> None:
    """List the built-in corpora."""
    from scaling.data import CATALOGUE, Source

    entries = [{"name": name} | Source(name=name).about() for name in CATALOGUE]
    if as_json:
        print_json(entries)
        return
    columns = ["name", "title", "language", "era"]
    print_table(columns, ([entry[column] for column in columns] for entry in entries))


@app.command()
def show(corpus: CorpusArgument, encoding: EncodingOption = "utf-8", as_json: JsonOption = False) -> None:
    """Prepare a corpus and show what was read."""
    from scaling.data import Source, load_corpus

    read = load_corpus(Source.parse(corpus, encoding))
    facts = {
        "documents": read.documents,
        "empty_documents": read.empty_documents,
        "symbols": read.symbols,
        "unit": read.unit,
        "alphabet": len(read.alphabet),
        "digest": read.digest,
        "preview": read.decode(read.read(read.offsets[:1], read.offsets[1:2].clip(max=120))),
    }
    if as_json:
        print_json(facts)
        return
    print_table(["", corpus], (facts | {"preview": repr(facts["preview"])}).items())
