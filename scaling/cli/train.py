"""train: one run, in this process and without Ray."""

import time
from typing import Annotated, Any

import typer

from scaling.cli.corpus_flags import CorpusArgument, with_corpus_options
from scaling.cli.terminal import JsonOption, print_json, print_table, say
from scaling.parsing.sizes import parse_size

_SECONDS_BETWEEN_LINES = 5


@with_corpus_options
def train(
    corpus: CorpusArgument,
    params: Annotated[str, typer.Option(help="Model size without embeddings, like 100k.")],
    tokens: Annotated[
        str | None, typer.Option(help="Symbols to train on.", show_default="until converged")
    ] = None,
    data: Annotated[str, typer.Option(help="Distinct training symbols.")] = "all",
    context: Annotated[int, typer.Option(help="Symbols in a window.")] = 64,
    seed: Annotated[int, typer.Option(min=0, help="Draws the weights, the data and the batches.")] = 0,
    out: Annotated[
        str | None, typer.Option(help="A folder to keep the model in, and to resume from.")
    ] = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Train and score one model."""
    from scaling.cluster.local_node import this_node, unused_accelerators
    from scaling.data import Source, load_corpus, split
    from scaling.data.splits import copies_note
    from scaling.models import TransformerConfig
    from scaling.runner.single_run import STUDY_NAME, check_fits, train_named
    from scaling.study.file import parse_data_size
    from scaling.study.store import Store
    from scaling.training import Run
    from scaling.training.schedule import Progress

    shape = TransformerConfig.of_size(parse_size(params), context)
    budget, unique_tokens = None if tokens is None else parse_size(tokens), parse_data_size(data)
    store = Store.at(out, STUDY_NAME) if out else None
    source = Source.parse(corpus, **options)
    read = load_corpus(source)
    run = Run.plan(split(read), shape, unique_tokens=unique_tokens, tokens=budget, seed=seed)
    check_fits(run, read)
    if note := copies_note(read):
        say(f"{corpus}: {note}")

    import jax

    from scaling.models.compiling import keep_compiled_steps

    said = time.monotonic()

    def show(progress: Progress) -> None:
        nonlocal said
        if time.monotonic() - said > _SECONDS_BETWEEN_LINES:
            said = time.monotonic()
            checked = "".join(f", validation {bits:.3f} bits" for _, bits in progress.checks[-1:])
            say(f"Step {progress.step:,} of {'' if budget else 'at most '}{run.recipe.steps:,}{checked}")

    keep_compiled_steps()
    if jax.default_backend() != "cpu":
        run = run.in_precision("bfloat16" if this_node().bfloat16 else "float32")
    elif reason := unused_accelerators():
        say(reason)
    record, _, warning = train_named(run, corpus, source, read, store, on_progress=show)
    if warning:
        say(warning)

    row = {"corpus": corpus} | record.row()
    if as_json:
        print_json(row)
    else:
        shown = {key: f"{value:.4g}" if isinstance(value, float) else value for key, value in row.items()}
        print_table(["", "run"], ((key, value) for key, value in shown.items() if value is not None))
    if record.failed:
        say("The run diverged.")
        raise typer.Exit(1)
