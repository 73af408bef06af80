"""fit and threshold."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from scaling.cli.plots import PlotOption, check_plot, save_plot
from scaling.cli.terminal import JsonOption, print_json, print_table, say
from scaling.errors import InputError
from scaling.parsing.sizes import format_size, parse_size

if TYPE_CHECKING:
    from scaling.laws import Advice, Prediction
    from scaling.laws.fitting.summary import LawJson
    from scaling.tables.fits import Fit, FitJson
    from scaling.tables.thresholds import Threshold


def _option(help: str, metavar: str, panel: str | None = None) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel=panel, show_default=False)


def _column(help: str) -> Any:
    return _option(help, "COL", "Columns")


TableArgument = Annotated[
    list[str],
    typer.Argument(metavar="TABLE", help="CSV, TSV, xlsx, Parquet or JSON Lines, with a row for each run."),
]
ByOption = Annotated[list[str] | None, _option("Treat each value of these columns apart.", "COL...", "Rows")]
WhereOption = Annotated[list[str] | None, _option("Use only such rows.", "COL=VALUE", "Rows")]
PoolOption = Annotated[
    bool, typer.Option("--pool", help="Take all rows of one size for repeats.", rich_help_panel="Rows")
]
SheetOption = Annotated[str | None, _option("The workbook's sheet.", "NAME", "The file")]
EncodingOption = Annotated[str, _option("If it is not UTF-8.", "NAME", "The file")]
DecimalOption = Annotated[
    Literal["point", "comma"] | None,
    _option("The decimal mark, where it is ambiguous.", "point|comma", "The file"),
]
_LAWS = "auto, power, power-floor, broken, chinchilla, chinchilla-shared, data-constrained or isoflop."


def fit(
    table: TableArgument,
    law: Annotated[str, _option(_LAWS, "LAW")] = "auto",
    x: Annotated[str | None, _column("The size, for a law of one size.")] = None,
    y: Annotated[str | None, _column("The loss.")] = None,
    params: Annotated[str | None, _column("Model sizes.")] = None,
    tokens: Annotated[str | None, _column("Tokens seen.")] = None,
    unique_tokens: Annotated[str | None, _column("Training set sizes, in unique tokens.")] = None,
    flops: Annotated[str | None, _column("Training FLOPs.")] = None,
    by: ByOption = None,
    where: WhereOption = None,
    pool: PoolOption = False,
    objective: Annotated[
        Literal["huber", "squares"], typer.Option(help="Huber loss of log residuals, or plain least squares.")
    ] = "huber",
    fix: Annotated[list[str] | None, _option("Hold a parameter.", "NAME=VALUE")] = None,
    predict: Annotated[
        list[str] | None, _option("The loss at 7B, or at params=7B,tokens=2T.", "SIZES", "Questions")
    ] = None,
    budget: Annotated[
        list[str] | None, _option("The best sizes for so many FLOPs.", "FLOPS", "Questions")
    ] = None,
    target: Annotated[
        list[float] | None, _option("The size that reaches this loss.", "LOSS", "Questions")
    ] = None,
    data_limit: Annotated[
        str | None, _option("The training set size, for those two.", "SIZE", "Questions")
    ] = None,
    plot: PlotOption = None,
    sheet: SheetOption = None,
    encoding: EncodingOption = "utf-8",
    decimal: DecimalOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fit a scaling law to a table of runs, with 95% intervals."""
    from scaling import tables
    from scaling.laws.fitting.summary import summarise_advice
    from scaling.tables.numbers import read_number

    path, by = _table_and_groups(table, by)
    check_plot(plot)
    fixed = {}
    for name, text in _pairs(fix, "--fix", "E=1.69").items():
        if (value := read_number(text, ".")) is None:
            raise InputError(f"{name} cannot be fixed at {text!r}, which is not a number.")
        fixed[name] = value
    points = [_sizes(text) for text in predict or []]
    budgets = [float(parse_size(text)) for text in budget or []]
    found = tables.fit(
        path, law, x=x, y=y, params=params, tokens=tokens, unique_tokens=unique_tokens, flops=flops,
        by=by, objective=objective, fixed=fixed, pool=pool, where=_pairs(where, "--where", "dataset=c4"),
        sheet=sheet, encoding=encoding, decimal=decimal, say=say, most_groups=_most_groups(plot),
    )  # fmt: skip
    fits: list[Fit] = found if by else [found]
    results = []
    for each in fits:
        predictions = [(at, each.predict(**at)) for at in points]
        by_budget = [(c, each.best_sizes(c, data_limit)) for c in budgets]
        by_target = [(t, each.size_for(t, data_limit)) for t in target or []]
        if not as_json:
            _print_fit(each.to_json())
            _print_answers(predictions, by_budget, by_target)
        answers = {
            "predictions": [{"sizes": at, **loss._asdict(), "far": loss.far} for at, loss in predictions],
            "budgets": [{"flops": c, **summarise_advice(advice)} for c, advice in by_budget],
            "targets": [{"loss": t, **summarise_advice(advice)} for t, advice in by_target],
        }
        results.append({**each.to_json(), **answers})
    if as_json:
        print_json(results if by else results[0])
    _plot(fits, plot)


def threshold(
    table: TableArgument,
    x: Annotated[str | None, _column("The size: of the model, the data or the budget.")] = None,
    y: Annotated[str | None, _column("The accuracy.")] = None,
    error: Annotated[str | None, _column("Its standard error.")] = None,
    bits: Annotated[str | None, _column("A loss that must level off too.")] = None,
    step_accuracy: Annotated[str | None, _column("The accuracy of one of the task's --steps.")] = None,
    steps: Annotated[int | None, _option("How many steps the task has.", "K")] = None,
    by: ByOption = None,
    where: WhereOption = None,
    pool: PoolOption = False,
    chance: Annotated[str | None, _option("What guessing scores, or a column of that.", "LEVEL|COL")] = None,
    tolerance: Annotated[float | None, _option("How near the plateau counts as converged.", "0.01")] = None,
    percent: Annotated[bool, typer.Option("--percent", help="Accuracies run from 0 to 100.")] = False,
    plot: PlotOption = None,
    sheet: SheetOption = None,
    encoding: EncodingOption = "utf-8",
    decimal: DecimalOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find where accuracy emerges and where it converges, with 95% intervals."""
    from scaling import tables

    path, by = _table_and_groups(table, by)
    check_plot(plot)
    found = tables.threshold(
        path, x, y, by=by, chance=chance, tolerance=tolerance, error=error, bits=bits,
        step_accuracy=step_accuracy, steps=steps, percent=percent, pool=pool,
        where=_pairs(where, "--where", "task=squad"),
        sheet=sheet, encoding=encoding, decimal=decimal, say=say, most_groups=_most_groups(plot),
    )  # fmt: skip
    if as_json:
        print_json([each.to_json() for each in found])
    else:
        for each in found:
            _print_threshold(each)
    _plot(found, plot)


def _table_and_groups(arguments: list[str], by: list[str] | None) -> tuple[str, list[str]]:
    """In `--by family task`, the second column arrives as an argument."""
    path = next((argument for argument in arguments if Path(argument).is_file()), arguments[0])
    arguments.remove(path)
    if arguments and not by:
        raise InputError(f"Give one table. What is {arguments[0]!r}?")
    return path, [*(by or []), *arguments]


def _pairs(texts: list[str] | None, option: str, example: str) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts or []]
    found = {name.strip(): value.strip() for name, _, value in pairs}
    if not all(name and value for name, _, value in pairs) or len(found) < len(pairs):
        raise InputError(f"Write {option} like {example}, with each name once.")
    return found


def _sizes(text: str) -> dict[str, float]:
    """Of one --predict."""
    named = _pairs(text.split(","), "--predict", "params=7B,tokens=2T") if "=" in text else {"x": text}
    return {name: float(parse_size(size)) for name, size in named.items()}


def _most_groups(plot: Path | None) -> int | None:
    if not plot:
        return None
    from scaling.figures.fits import MAX_PANELS

    return MAX_PANELS


def _plot(results: "list[Fit] | list[Threshold]", file: Path | None) -> None:
    if file:
        from scaling.figures.fits import plot

        save_plot(lambda: plot(results), file)


def _print_fit(result: "FitJson") -> None:
    from scaling.tables.table import describe

    named = ", ".join(f"{size} is {column!r}" for size, column in result["columns"].items() if size != column)
    print(
        *filter(None, [describe(result["group"]), f"{_law_name(result)}: {result['form']}", named]), sep="\n"
    )
    rows = [
        [name, f"{value['estimate']:.5g}", f"{value['low']:.4g} to {value['high']:.4g}"]
        + (["not identified"] if name in result["unidentified"] else [])
        for name, value in result["parameters"].items()
    ]
    held = [[name, f"{value:.5g}", "", "fixed"] for name, value in result.get("fixed", {}).items()]
    print_table(["parameter", "estimate", "95% interval", ""], rows + held)
    line = f"Objective {result['objective']:.10g} over {result['runs']} runs"
    line += f", with an RMS error of {result['error']:.2%}." if "error" in result else "."
    if result.get("held_out_error") is not None:
        line += f" With the largest sizes held out, its error on those is {result['held_out_error']:.2%}."
    print(line)
    if candidates := result.get("candidates"):
        lines = ([_law_name(c), f"{c['held_out_error']:.2%}", f"{c['share']:.0%}"] for c in candidates)
        print_table(["candidate", "held-out error", "weight in predictions"], lines)


def _print_answers(
    predictions: "list[tuple[dict[str, float], Prediction]]",
    budgets: "list[tuple[float, Advice]]",
    targets: "list[tuple[float, Advice]]",
) -> None:
    for at, loss in predictions:
        sizes = ", ".join(f"{name} = {format_size(size)}" for name, size in at.items())
        print(f"At {sizes}: loss {_interval(loss[:3], 'loss')}.{_far(loss)}")
    questions = [(f"For {flops:g} FLOPs", advice) for flops, advice in budgets]
    questions += [(f"For a loss of {target:g}", advice) for target, advice in targets]
    for question, advice in questions:
        if math.isfinite(advice.beyond):
            parts = (f"{name} {_interval(value, name)}" for name, value in advice.values.items())
            print(f"{question}: {', '.join(parts)}.{_far(advice)}")
        else:
            print(f"{question}: the law never gets there.")


def _law_name(law: "LawJson") -> str:
    return law["law"] + (", weighted by size" if law.get("weighted") else "")


def _interval(ends: tuple[float, float, float], name: str) -> str:
    estimate, low, high = (
        "never" if not math.isfinite(end) else f"{end:.4g}" if name == "loss" else format_size(end)
        for end in ends
    )
    return f"{estimate} ({low} to {high})"


def _far(answer: "Advice | Prediction") -> str:
    times = format_size(math.ceil(answer.beyond), 2)
    return f" That lies far outside the runs, by a factor of {times}." if answer.far else ""


def _print_threshold(found: "Threshold") -> None:
    from scaling.results.wording import answer, verdict
    from scaling.tables.table import describe

    print(describe(found.group) or f"{found.y} along {found.x}")
    for name, each in (("emergence", found.emergence), ("convergence", found.convergence)):
        finding = each.to_json()
        print(f"  {name}:", ", ".join(filter(None, [verdict(finding), answer(finding)])))
        print(f"    {finding['reason']}")
    if found.product:
        print(f"  product of single steps: {found.product['verdict']}\n    {found.product['reason']}")
