"""tasks and agents."""

import datetime
import math
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from itertools import combinations
from typing import TYPE_CHECKING, Annotated, TypedDict

import typer

from scaling.cli.plots import PlotOption, check_plot, save_plot
from scaling.cli.study import AddressOption, WorkersOption
from scaling.cli.terminal import JsonOption, print_json, print_table, say
from scaling.errors import InputError
from scaling.parsing.header import shown

if TYPE_CHECKING:
    from scaling.laws.curve import IntervalJson
    from scaling.measures.achievement import Actor, Field

_ACTORS = "random, frequency, q0, q-lambda, ctw, markov, lz78; a checkpoint, DIR:RUN_ID; or agent.py:Agent."
_CEILING = "shortest-path"
SeedOption = Annotated[int, typer.Option(min=0, max=2**30, help="Draws the programs, and seeds the agents.")]


class Assessment(TypedDict):
    fields: dict[str, "IntervalJson"]
    learning: dict[str, str | float | None] | None  # the fields of a `Learning`
    failures: list[dict[str, str]]


def tasks(
    actors: Annotated[
        list[str] | None, typer.Argument(help=f"{_ACTORS} {_CEILING} is the ceiling.", show_default="a few")
    ] = None,
    field: Annotated[
        list[str] | None,
        typer.Option(
            help="passages, arithmetic, copying, mazes, or a file of fields. May be repeated.",
            show_default="all built in",
        ),
    ] = None,
    corpus: Annotated[str | None, typer.Option(help="The corpus whose passages are continued.")] = None,
    practice: Annotated[
        int, typer.Option(min=0, max=100_000, help="Unscored tries at each task, before the scored one.")
    ] = 0,
    seeds: Annotated[int, typer.Option(min=1, max=1000, help="Tries at each task, each begun afresh.")] = 3,
    date: Annotated[
        datetime.datetime | None,
        typer.Option(formats=["%Y-%m-%d"], help="Of the omega field.", show_default="today"),
    ] = None,
    plot: PlotOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure actors' intelligence in fields of tasks, and whether they learn."""
    from scaling.data import load_corpus
    from scaling.measures.achievement.field_file import BUILT_IN, read_fields
    from scaling.measures.achievement.fields import omega
    from scaling.runner.actors import named_actor

    check_plot(plot)
    fields = read_fields(
        field or [name for name in BUILT_IN if corpus or name != "passages"],
        load_corpus(corpus) if corpus else None,
    )
    fields.append(omega(fields, date.date() if date else datetime.date.today()))
    with redirect_stdout(sys.stderr):  # an actor may print
        names = actors or ["random", "q-lambda", "ctw", _CEILING]
        made = {name: None if name == _CEILING else named_actor(name).make() for name in names}
        found = {name: _assess(name, actor, fields, seeds, practice) for name, actor in made.items()}
    if plot:
        from scaling.figures.achievement import plot_fields

        save_plot(lambda: plot_fields({name: one["fields"] for name, one in found.items()}), plot)
    if as_json:
        about = {
            one.name: {"tasks": len(one.tasks), "date": one.date and one.date.isoformat()} for one in fields
        }
        print_json({"fields": about, "actors": found})
        return
    from scaling.results.wording import percent

    titles = [f"omega, {one.date}" if one is fields[-1] else one.name for one in fields]
    rows = [
        [title, len(one.tasks), *(percent(of["fields"][one.name]) for of in found.values())]
        for title, one in zip(titles, fields, strict=True)
    ]
    rows.append(["learning", "", *((of["learning"] or {"verdict": ""})["verdict"] for of in found.values())])
    print_table(["field", "tasks", *map(shown, found)], rows)


def _assess(name: str, actor: "Actor | None", fields: list["Field"], seeds: int, practice: int) -> Assessment:
    """None stands for the ceiling. Whatever went wrong is said at once."""
    from scaling.measures.achievement.fields import ShortestPath, attempts, intelligence
    from scaling.measures.achievement.learning import learns

    tried = attempts(fields, ShortestPath if actor is None else actor, seeds, practice)
    failures = [
        {"task": task.name, "reason": reason}
        for task in tried
        if (reason := next((one.failure for one in tried[task] if one.failure), None))
    ]
    learning = None if actor is None else learns(actor)
    if learning and learning.verdict == "undetermined":
        say(f"{shown(name)}: {learning.reason}")
    if failures:
        first = f"In {failures[0]['task']!r}, {failures[0]['reason']}."
        say(f"{shown(name)} failed {len(failures)} of {len(tried)} tasks. {first}")
    return {
        "fields": {one.name: intelligence(one, tried).to_json() for one in fields},
        "learning": asdict(learning) if learning else None,
        "failures": failures,
    }


def agents(
    names: Annotated[list[str] | None, typer.Argument(help=_ACTORS, show_default="the first four")] = None,
    episode: Annotated[int, typer.Option(help="Cycles in an episode.")] = 1000,
    discount: Annotated[
        str, typer.Option(help="mean, inverse-square, or a geometric one like 0.99.")
    ] = "mean",
    within: Annotated[
        float | None,
        typer.Option(
            min=0.1,
            max=100,
            help="Sample until each 95% interval is this near.",
            show_default="0.5; or 5, for slow agents",
        ),
    ] = None,
    programs: Annotated[
        int, typer.Option(min=40, max=1_000_000, help="About the most programs to play.")
    ] = 1_000_000,
    seed: SeedOption = 0,
    out: Annotated[
        str | None, typer.Option(help="A folder or bucket to keep what is played in, and to resume from.")
    ] = None,
    address: AddressOption = None,
    workers: WorkersOption = None,
    plot: PlotOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure agents' universal intelligence, on the same random programs."""
    from scaling.cluster.compute import Compute
    from scaling.cluster.executor import Executor
    from scaling.measures.achievement.learners import LEARNERS
    from scaling.measures.achievement.universal import Horizon, measure
    from scaling.runner.actors import named_actor
    from scaling.runner.agents import Arena
    from scaling.storage.folder import Folder

    check_plot(plot)
    if within is not None and math.isnan(within):
        raise InputError("--within is a number of points, like 0.5.")
    horizon, kept = Horizon(episode, discount), Folder.at(out) / "played" if out else None
    with (
        redirect_stdout(sys.stderr),
        Executor(None, Compute(device="cpu", workers=workers), address) as executor,
    ):
        named = {name: named_actor(name) for name in names or LEARNERS}
        within = within or (0.5 if all(agent.compiled for agent in named.values()) else 5)
        found = measure(list(named), Arena(named, horizon, executor, kept), within, programs, seed)
    for name, one in found.items():
        if one["high"] - one["low"] > 2 * within:
            say(f"The programs ran out before the interval of {shown(name)} was within {within:g}.")
        if one["failures"]:
            say(
                f"{shown(name)} failed on {one['failures']:,} programs, and scores -100 on them. First, "
                f"{one['first_failure']}."
            )
    if plot:
        from scaling.figures.achievement import plot_agents

        save_plot(lambda: plot_agents(found), plot)
    if as_json:
        print_json(found)
        return
    from scaling.results.wording import number

    header = ["agent", "universal intelligence", "programs", "cycles cut off"]
    print_table(
        header,
        (
            [shown(name), number(one, ".1f"), f"{one['programs']:,}", f"{one['cut_off_cycles']:,}"]
            for name, one in found.items()
        ),
    )
    if pairs := list(combinations(sorted(found, key=lambda name: -found[name]["estimate"]), 2)):
        print_table(
            ["on the same programs", "difference"],
            ([f"{shown(a)} over {shown(b)}", number(found[a]["minus"][b], ".1f")] for a, b in pairs),
        )
