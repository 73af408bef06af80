import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import expit

import scaling as library
from scaling import InputError

SIZES = np.geomspace(1e6, 1e10, 10).round()
NOISE = np.random.default_rng(0).standard_normal(100)


@pytest.fixture
def runs():
    """Two data sets, with alpha = 0.3 and 0.4."""
    grid = pd.MultiIndex.from_product(
        [[0.3, 0.4], SIZES[::2], 20 * SIZES[::2]], names=["set", "params", "tokens"]
    )
    runs = grid.to_frame(index=False)
    loss = 1.7 + 400 / runs.params ** runs.pop("set") + 400 / runs.tokens**0.28
    return runs.assign(loss=loss * (1 + 0.001 * NOISE[:50]), data=np.repeat(["web", "$code^$"], 25))


@pytest.fixture
def tasks():
    curves = {"sudden": 0.1 + 0.6 * expit(3 * np.log(SIZES / 1e8)), "steady": np.linspace(0.3, 0.6, 10)}
    table = pd.DataFrame({"params": SIZES, **curves}).melt("params", var_name="task", value_name="accuracy")
    return table.assign(accuracy=table.accuracy + 0.002 * NOISE[:20], family="synthetic")


def test_groups_are_fitted_apart_and_never_mixed_unasked(runs):
    fits = library.fit(runs, "chinchilla", by="data")
    assert [fit.group for fit in fits] == [{"data": "web"}, {"data": "$code^$"}]
    assert [fit.law.values["alpha"] for fit in fits] == pytest.approx([0.3, 0.4], abs=0.01)
    assert library.fit(runs, "chinchilla", where={"Data": "WEB"}).objective == fits[0].objective
    with pytest.raises(InputError, match=r"Rows 0 and 25 .* differ in 'data'"):
        library.fit(runs, "chinchilla")
    with pytest.raises(InputError, match="differ in 'tokens'"):
        library.fit(runs, "power", x="params", where={"data": "web"})
    assert len(library.fit(runs, "chinchilla", pool=True).runs.loss) == 50
    assert len(library.fit(runs.assign(seed=runs.pop("data")), "chinchilla").runs.loss) == 50


def test_too_many_groups_to_draw_are_refused_before_any_is_fitted(scaling, saved, tmp_path):
    table = saved("t.csv", "task,params,accuracy\n" + "".join(f"t{n},100,0.5\n" for n in range(2000)))
    arguments = ["--x", "params", "--y", "accuracy", "--by", "task", "--plot", tmp_path / "plot.png"]
    [said] = scaling("threshold", table, *arguments, status=2).stderr.splitlines()  # no group could be fitted
    assert "2000 results to draw" in said


def test_many_groups_show_progress(runs, monkeypatch, caplog):
    monkeypatch.setattr("scaling.tables.columns._SECONDS_BETWEEN_LINES", 0)
    with caplog.at_level("INFO", "scaling"):
        library.fit(runs, "chinchilla", by="data")
    assert "Fitted 1 of 2 groups" in caplog.messages


def test_what_is_dropped_or_assumed_is_a_warning(runs):
    web = runs.query("data == 'web'")
    with pytest.warns(UserWarning, match=r"flops / \(6 params\)"):
        fit = library.fit(web.assign(FLOPs=6 * web.params * web.tokens).drop(columns="tokens"), "chinchilla")
    assert fit.law.values["beta"] == pytest.approx(0.28, abs=0.01)
    with pytest.warns(UserWarning, match="Left out data = .*at least 6 distinct sizes"):
        assert len(library.fit(runs[:28], "chinchilla", by="data")) == 1


def test_a_wild_row_is_named_and_a_fixed_floor_holds():
    table = pd.DataFrame({"params": SIZES, "loss": 20 / SIZES**0.1 * (1 + 0.002 * NOISE[:10])})
    assert library.fit(table, fixed={"E": 1.69}).predict(x=1e15).estimate > 1.69
    table.loc[9, "loss"] *= 10
    with pytest.warns(UserWarning, match=r"Row 9, column 'loss' is 9\.9 times"):
        assert library.fit(table, "power").law.values["alpha"] == pytest.approx(0.1, rel=0.02)


def test_thresholds_are_the_same_in_percent(tasks):
    found = library.threshold(tasks, by="task")
    assert [each.emergence.verdict for each in found] == ["found", "none"]
    assert [each.convergence.verdict for each in found] == ["found", "beyond_range"]
    assert found[0].emergence.low < 1e8 < found[0].emergence.high
    percent = tasks.assign(**{"Score (%)": 100 * tasks.pop("accuracy")})
    again = library.threshold(percent, y="score", by="task")
    assert again[0].emergence.estimate == pytest.approx(found[0].emergence.estimate, rel=0.02)
    with pytest.raises(InputError, match=r"Row 0, column 'score' holds 10.*--percent"):
        library.threshold(percent.rename(columns={"Score (%)": "score"}), by="task")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda table: table.assign(params=1e6), {}, "All sizes are equal"),
        (lambda table: table[:3], {}, "at least 4 distinct sizes"),
        (lambda table: table, {"chance": 25}, "Chance lies from 0"),
        (lambda table: table, {"tolerance": 0.5}, "tolerance lies between"),
        (lambda table: table.assign(params=1e9 + table.index), {}, "span a factor of 2"),
        (lambda table: table.assign(params=[70, 160, *(f"{n}B" for n in range(1, 9))] * 2), {}, "its unit"),
        (lambda table: table.rename(columns={"accuracy": "accuracy (%)"}), {}, "none is above 1"),
        (lambda table: table.assign(accuracy="5%", se=0.3), {"error": "se"}, "has % signs"),
        (lambda table: table.assign(task="one", shots=table.index // 10), {}, "differ in 'shots'"),
        (lambda table: table.assign(val_loss=0.5), {"y": "val_loss"}, "named as a loss"),
        (lambda table: table.assign(errorRate=0.5), {"y": "errorRate"}, "1 minus an error rate"),
        (lambda table: table, {"steps": 4}, "Give both"),
        (lambda table: table, {"where": {"task": "suden"}}, "Did you mean 'sudden'"),
    ],
)
def test_bad_questions_are_refused(tasks, change, options, message):
    with pytest.raises(InputError, match=message):
        library.threshold(change(tasks), by="task", **options)


@pytest.mark.parametrize("by", [(), "tokens"])
@pytest.mark.parametrize(("growth", "verdict"), [(0, "found"), (1, "data_limited")])
def test_a_plateau_that_moves_with_the_data_has_a_verdict_of_its_own(growth, verdict, by):
    table = pd.MultiIndex.from_product([[1e9, 4e9], SIZES], names=["tokens", "params"]).to_frame(index=False)
    table["accuracy"] = (
        0.8 - 0.5 / (1 + (table.params / 2e6 / (table.tokens / 1e9) ** growth) ** 2) + 0.001 * NOISE[:20]
    )
    found = library.threshold(table, by=by, chance=0.25, say=lambda _: None)[-1].convergence
    assert (found.verdict, found.details["with_less_data"]["data"]) == (verdict, 1e9)
    assert found.low < 14e6 * 4**growth < found.high


def test_seeds_that_shift_a_surge_widen_its_interval():
    shifts = {"a": 0.6, "b": 1, "c": 1.7}
    rows = [
        (size, seed, 0.1 + 0.6 * expit(2 * np.log(size / 1e8 / shifts[seed])))
        for seed in shifts
        for size in SIZES
    ]
    table = pd.DataFrame(rows, columns=["params", "seed", "accuracy"]).sample(frac=1, random_state=0)
    [found] = library.threshold(table)
    assert found.emergence.high / found.emergence.low == pytest.approx(
        np.exp(2 * 4.303 * 0.52 / 3**0.5), rel=0.3
    )


def test_a_result_draws_on_given_axes(tasks):
    ax, [found, _] = Figure().subplots(), library.threshold(tasks, by="task")
    assert library.plot(found, ax) is ax.figure
    assert any(list(line.get_xdata()) == [found.emergence.estimate] * 2 for line in ax.lines)


@pytest.mark.slow
def test_fit_command(scaling, runs, tmp_path):
    runs.loc[3, "loss"] = -1
    runs.to_csv(file := tmp_path / "runs.csv", sep=";", decimal=",", index=False)
    questions = ["--predict", "params=1T,tokens=20T", "--budget", "1e20", "--target", "1"]
    done = scaling("fit", file, "--law", "chinchilla", "--where", "data=web", *questions, "--json")
    found = json.loads(done.stdout)
    assert "Dropped row 5: column 'loss'" in done.stderr
    assert found["parameters"]["alpha"]["low"] < 0.3 < found["parameters"]["alpha"]["high"]
    assert found["predictions"][0]["estimate"] == pytest.approx(
        1.7 + 400 / 1e12**0.3 + 400 / 2e13**0.28, rel=0.01
    )
    assert (found["predictions"][0]["far"], found["budgets"][0]["far"]) == (True, False)
    assert found["targets"][0]["flops"]["estimate"] is None

    text = scaling("fit", "--by", "data", file, *questions, "--plot", tmp_path / "laws.svg").stdout
    assert all(words in text for words in ("data = web", "far outside", "never gets there"))
    assert "$code^$: chinchilla" in (tmp_path / "laws.svg").read_text()
    assert "--by" in scaling("fit", file, status=2).stderr


def test_threshold_command_loads_neither_jax_nor_ray(scaling, tasks, tmp_path):
    tasks.to_excel(file := tmp_path / "tasks.xlsx", index=False)
    options = [
        "--x",
        "params",
        "--y",
        "accuracy",
        "--by",
        "family",
        "task",
        "--plot",
        tmp_path / "a.png",
        "--json",
    ]
    done = scaling("threshold", file, *options, before=["env", "PYTHONPROFILEIMPORTTIME=1"])
    sudden, steady = json.loads(done.stdout)
    assert steady["group"] == {"family": "synthetic", "task": "steady"}
    assert sudden["emergence"]["low"] < 1e8 < sudden["emergence"]["high"]
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert imported & {"scipy", "jax", "ray"} == {"scipy"}
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
