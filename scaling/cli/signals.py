"""screen and tree: what compression alone can tell."""

from dataclasses import asdict
from typing import Annotated, Any

import typer

from scaling.cli.corpus_flags import CorpusArgument, with_corpus_options
from scaling.cli.plots import PlotOption, check_plot, save_plot
from scaling.cli.terminal import JsonOption, print_json, print_table, say
from scaling.parsing.sizes import format_size, parse_size


@with_corpus_options
def screen(corpus: CorpusArgument, as_json: JsonOption = False, **options: Any) -> None:
    """Tell in seconds whether a corpus is noise, repetition, or something more."""
    from scaling.data import load_corpus
    from scaling.measures.screening import verdicts

    found = verdicts.screen(load_corpus(corpus, **options))
    if as_json:
        print_json(asdict(found))
        return
    print(f"{found.verdict}: {found.reason}")
    if found.growth:
        rows = (
            [
                format_size(at["symbols"]),
                f"{at['bits_per_symbol']:.3f}",
                f"{at['shuffled']:.3f}",
                f"{at['gain']:z.1%}",
            ]
            for at in found.growth
        )
        print_table(["unrepeated symbols", "bits per symbol", "when shuffled", "gain"], rows)


@with_corpus_options
def tree(
    corpora: Annotated[
        list[str], typer.Argument(help="Catalogue names or paths. Of a single one, each file is a leaf.")
    ],
    compressor: Annotated[str, typer.Option("--with", help="ctw, ppmd or xz.")] = "ctw",
    method: Annotated[str, typer.Option(help="nj, or a linkage: average, complete or single.")] = "nj",
    outgroup: Annotated[
        str | None, typer.Option(help="The leaf to root it at.", show_default="its midpoint")
    ] = None,
    symbols: Annotated[
        str | None, typer.Option(help="The most to compare of each.", show_default="50k")
    ] = None,
    plot: PlotOption = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Find a family tree from compression distances, and print it as Newick."""
    from scaling.data.parts import named_corpora
    from scaling.measures.compression.ncd_tree import MAX_LEAVES, ncd_tree

    check_plot(plot)
    leaves = named_corpora(corpora, MAX_LEAVES, **options)
    found = ncd_tree(leaves, compressor, method, outgroup, parse_size(symbols) if symbols else None)
    if any(used < corpus.symbols for used, corpus in zip(found.symbols, leaves.values(), strict=True)):
        say(f"Compared at most the first {max(found.symbols):,} symbols of each.")
    if plot:
        from scaling.figures.trees import tree_figure

        save_plot(lambda: tree_figure(found.tree), plot)
    if as_json:
        compared = {"names": found.names, "symbols": found.symbols, "distances": found.distances.tolist()}
        print_json({"newick": found.newick, **compared})
    else:
        print(found.newick)
