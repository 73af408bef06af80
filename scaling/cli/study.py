"""run, plan, status and report."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from scaling.cli.terminal import JsonOption, duration, print_json, print_table, progress, say
from scaling.sizes import format_size

if TYPE_CHECKING:
    from scaling.study import Plan, Store, Study
    from scaling.study.executor import Executor, Outcome

StudyArgument = Annotated[str, typer.Argument(help="A study file, or a built-in study, such as quickstart.")]
FolderArgument = Annotated[str, typer.Argument(help="The folder that `scaling run` wrote to.")]
OutOption = Annotated[str | None, typer.Option(help="The study's folder.", show_default="results/NAME")]
WorkersOption = Annotated[int | None, typer.Option(min=1, help="The most cores to use.", show_default="all")]


def run(
    study: StudyArgument, out: OutOption = None, workers: WorkersOption = None, as_json: JsonOption = False
) -> None:
    """Train a study's models and write its report. Running it again resumes."""
    from scaling.study import read_study

    results, store, errors = carry_out(read_study(study), out, workers)
    show(results, store, results if as_json else None)
    if errors:
        raise typer.Exit(1)


def carry_out(parsed: "Study", out: str | None, workers: int | None) -> tuple[dict[str, Any], "Store", int]:
    """The study's results, its store, and how many runs ended in an error."""
    from scaling.report import write_report
    from scaling.study import make_plan
    from scaling.study.executor import Executor
    from scaling.study.refine import refine
    from scaling.study.worker import cores_for

    store = _store(parsed, out)
    compared = (name for transfer in parsed.transfer for name in (*transfer.local, *transfer.aliens))
    say(f"Preparing {', '.join(dict.fromkeys([*parsed.corpora, *compared]))}")
    planned, corpora = make_plan(parsed)
    cores = cores_for(planned.runs(), workers)
    with store.begin(planned, corpora):
        try:
            with Executor(store, cores) as executor:
                errors = _train(executor, planned)
                while not errors and (grown := refine(parsed, store, planned)):
                    say(f"Refining with {len(grown.runs()) - len(planned.runs())} more runs")
                    store.keep_plan(planned := grown)
                    errors = _train(executor, planned)
        except KeyboardInterrupt:
            say("Stopped. Finished runs are kept; run the same command to go on.")
            raise
        say("Fitting curves and writing the report")
        return write_report(store, again=False), store, errors


def plan(
    study: StudyArgument, out: OutOption = None, workers: WorkersOption = None, as_json: JsonOption = False
) -> None:
    """Check a study and say what it would cost, without training."""
    from scaling.study import make_plan, read_study
    from scaling.study.queue import expected_seconds
    from scaling.study.worker import cores_for

    parsed = read_study(study)
    store = _store(parsed, out)
    planned, _ = make_plan(parsed)
    to_do = store.remaining(planned)
    cores = len(cores_for(planned.runs(), workers))
    corpora: dict[str, Any] = {
        name: {
            "runs": len(corpus.cells),
            "params": sorted({cell.run.shape.params for cell in corpus.cells}),
            planned.axis: sorted({cell.level for cell in corpus.cells}),
        }
        for name, corpus in planned.corpora.items()
    }
    runs = len(planned.runs())
    flops, seconds = sum(map(planned.expected_flops, to_do)), sum(map(expected_seconds, to_do)) / cores
    extra = parsed.refine.model_dump(include={"runs", "flops"}, exclude_none=True) if parsed.refine else None
    if as_json:
        cost = {"runs": runs, "remaining": len(to_do), "flops": flops, "seconds": seconds, "refine": extra}
        print_json(cost | {"corpora": corpora})
        return
    print_table(
        ["corpus", "runs", "params", planned.axis],
        (
            [
                name,
                corpus["runs"],
                *(" ".join(map(format_size, corpus[key])) for key in ("params", planned.axis)),
            ]
            for name, corpus in corpora.items()
        ),
    )
    print(
        f"{len(to_do)} of {runs} runs to train: "
        f"roughly {flops:.1e} FLOPs, and {duration(seconds)} on {cores} cores."
    )
    for local in planned.transfers:
        share = f"{len({run for run, *_ in local.runs()})} of those runs, with {len(local.aliens)} aliens."
        print(f"Transfer to {local.name}: {local.too_small or share}")
    if extra:
        most = " or ".join(f"{format_size(size)} {unit}" for unit, size in extra.items())
        print(f"Refining then spends up to {most}.")


def status(folder: FolderArgument, as_json: JsonOption = False) -> None:
    """Show how far a study has got. It may be running meanwhile."""
    from scaling.study import Store, results

    store = Store.open(folder)
    planned = store.plan()
    counts = results.status(planned, store.records(planned))
    if as_json:
        print_json(counts)
        return
    states = [state for state in counts if state != "corpora"]
    lines = [*counts["corpora"].items(), ("in all", counts)]
    print_table(["corpus", *states], ([name, *(line[state] for state in states)] for name, line in lines))


def report(folder: FolderArgument, as_json: JsonOption = False) -> None:
    """Write a study's report again, from the runs that have finished."""
    from scaling.report import write_report
    from scaling.study import Store

    store = Store.open(folder)
    show(results := write_report(store), store, results if as_json else None)


def _store(study: "Study", out: str | None) -> "Store":
    from scaling.report.wording import slug
    from scaling.study import Store

    return Store.at(out or Path("results", slug(study.name) or "study"), study.name)


def _train(executor: "Executor", planned: "Plan") -> int:
    """Carry out the runs that the store lacks, showing progress. Returns how many ended in an error."""
    from scaling.study.queue import expected_seconds

    names, to_do = planned.runs(), executor.store.remaining(planned)
    done, outcomes = len(names) - len(to_do), list["Outcome"]()
    say(f"Training {len(to_do)} of {len(names)} runs" if to_do else f"All {len(names)} runs are done")

    with progress(done, len(names), sum(map(expected_seconds, to_do)) / len(executor.cores)) as advance:

        def show(outcome: "Outcome") -> None:
            outcomes.append(outcome)
            run, record = outcome.run, outcome.record
            after = f" after {names[run.start.parent]}" if run.start and run.start.parent else ""
            event = f"{names[run]}{after}, {format_size(run.shape.params)} parameters, "
            symbols = run.recipe.steps * run.tokens_per_step if run.regime == "budget" else run.unique_tokens
            event += f"{format_size(symbols)} symbols, seed {run.seed}: "
            if record is None or record.failed:
                event += "failed"
                say(f"{event} ({outcome.error or 'it diverged'})")
            else:
                event += f"{record.row()['accuracy']:.1%}"
            advance(done + len(outcomes), event, outcome.seconds_left)

        executor.train(to_do, show)
    return sum(outcome.record is None for outcome in outcomes)


def show(results: dict[str, Any], store: "Store", as_json: dict[str, Any] | None) -> None:
    """Print the findings as tables, or else `as_json`."""
    from scaling.report.wording import (
        alien_label,
        answer,
        class_words,
        control_warning,
        label,
        local_label,
        points,
        verdict,
    )

    def finding(found: dict[str, Any]) -> str:
        return ", ".join(filter(None, [verdict(found), answer(found), *found.get("limits", [])]))

    def line(name: str, corpus: dict[str, Any]) -> list[str]:
        scores = ["-"] * 3
        if best := corpus["best"]:
            scores = [
                format_size(best["data"]),
                f"{best['accuracy']['estimate']:.1%}",
                f"{best['bits_per_symbol']['estimate']:.3f}",
            ]
        return [label(name, corpus), *scores, finding(corpus["convergence"]), finding(corpus["emergence"])]

    runs, page = results["runs"], f"Report: {store.root.path / 'report.html'}"
    if runs["failed"]:
        say(f"{runs['failed']} of {runs['planned']} runs diverged and are left out of the fits.")
    if runs["remaining"]:
        say(f"{runs['remaining']} of {runs['planned']} runs are not finished. Run the study again to go on.")
    if warning := control_warning(results["controls"]):
        say(warning)
    if as_json:
        print_json(as_json)
        say(page)
        return
    data = "FLOPs" if results["axis"] == "flops" else "symbols"
    header = ["corpus", data, "best accuracy", "bits per symbol", "convergence size", "emergence threshold"]
    if results["corpora"]:
        print_table(header, (line(name, corpus) for name, corpus in results["corpora"].items()))

    def compared(pair: dict[str, Any]) -> list[str]:
        gaps = [pair["gap"], (pair.get("twin") or {}).get("beyond"), pair.get("enciphered")]
        return [alien_label(pair), local_label(pair), class_words(pair), *map(points, gaps)]

    if results["transfers"]:
        header = ["alien", "local", "class", "gap in points", "beyond its twin", "enciphered"]
        print_table(header, map(compared, results["transfers"]))
    for reason in dict.fromkeys(pair["reason"] for pair in results["transfers"] if not pair["gap"]):
        print(reason)
    print(page)
