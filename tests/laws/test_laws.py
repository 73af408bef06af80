import numpy as np
import pytest
from scipy.optimize import brentq, least_squares

from scaling import InputError
from scaling.laws import FORMS, Runs, best_sizes, choose_law, fit_isoflop, fit_law, size_for
from scaling.laws.fitting.search import Search

PARAMS, TOKENS = (grid.ravel() for grid in np.meshgrid(np.geomspace(1e3, 1e7, 6), np.geomspace(1e4, 1e8, 6)))
GRID = {"params": PARAMS, "tokens": TOKENS}
TRUTH = {"E": 1.7, "A": 40.0, "alpha": 0.34, "B": 50.0, "beta": 0.28}
X = np.geomspace(1e3, 1e7, 14)


def additive(params, tokens):
    return 1.7 + 40 / params**0.34 + 50 / tokens**0.28


def repeated(params, tokens, unique_tokens):
    """The data-constrained law, written as its authors do, with R_N = 5 and R_D = 15."""
    g = (0.34 * 40 / (0.28 * 50)) ** (1 / 0.62)
    useful = np.minimum(params, g * (g * unique_tokens) ** (0.28 / 0.34))
    params = useful * (1 + 5 * (1 - np.exp(-(params / useful - 1) / 5)))
    return additive(params, unique_tokens * (1 + 15 * (1 - np.exp(-(tokens / unique_tokens - 1) / 15))))


def broken(x):
    return 0.5 + 9 * x**-0.1 * (1 + (x / 1e5) ** 2) ** -0.2


def noisy(loss, noise=0.003, seed=0):
    return loss * np.exp(noise * np.random.default_rng(seed).standard_normal(len(loss)))


REPEATS = {"params": np.tile(PARAMS, 3), "unique_tokens": np.tile(TOKENS, 3)}
REPEATS["tokens"] = REPEATS["unique_tokens"] * np.repeat([1, 8, 64], 36)


@pytest.mark.parametrize(
    ("form", "sizes", "law", "truth"),
    [
        ("power", {"x": X}, lambda x: 9 / x**0.2, {"A": 9, "alpha": 0.2}),
        ("power-floor", {"x": X}, lambda x: 2 + 90 / x**0.5, {"E": 2, "A": 90, "alpha": 0.5}),
        (
            "broken",
            {"x": X},
            broken,
            {"E": 0.5, "A": 9, "alpha": 0.1, "beta": 0.5, "break": 1e5, "width": 0.5},
        ),
        (
            "chinchilla-shared",
            GRID,
            lambda params, tokens: 1 + 20 / params**0.3 + 70 / tokens**0.3,
            {"E": 1, "A": 20, "alpha": 0.3, "B": 70},
        ),
        ("chinchilla", GRID, additive, TRUTH),
        ("data-constrained", REPEATS, repeated, TRUTH | {"R_N": 5, "R_D": 15}),
    ],
)
def test_each_planted_law_is_recovered_and_no_interval_is_empty(form, sizes, law, truth):
    fitted = fit_law(form, Runs(sizes, law(**sizes)), refits=30)
    assert fitted.values == pytest.approx(truth, rel=1e-3)
    assert all(low < high for _, low, high in fitted.parameters.values())
    larger = {name: 3 * size.max() for name, size in sizes.items()}
    estimate, low, high, beyond = fitted.predict(**larger)
    assert (estimate, beyond) == pytest.approx((law(**larger), 3), rel=1e-3)
    assert low < estimate < high


def test_an_outlier_does_not_move_the_fit():
    loss = additive(**GRID) * np.where(np.arange(36) == 14, 1.5, 1)
    assert fit_law("chinchilla", Runs(GRID, loss)).values == pytest.approx(TRUTH, rel=0.01)


@pytest.mark.parametrize("objective", ["huber", "squares"])
def test_every_refit_reaches_the_best_of_scipys_many_starts(objective):
    rng = np.random.default_rng(0)
    losses, weights = (
        np.array([noisy(additive(**GRID), 0.03, seed) for seed in range(3)]),
        rng.poisson(2, (3, 36)),
    )
    search = Search(FORMS["chinchilla"], Runs(GRID, losses[0]).logs, losses[0], objective, {})
    for loss, weight, ours in zip(losses, weights, search.minimise(losses, weights, 2, 1e-6)[1], strict=True):

        def residuals(v, loss=loss, weight=weight):
            predicted = v[0] + np.exp(v[1]) / PARAMS ** v[2] + np.exp(v[3]) / TOKENS ** v[4]
            return (np.log(predicted / loss) if objective == "huber" else predicted - loss).repeat(weight)

        options = {"loss": "huber", "f_scale": 1e-3} if objective == "huber" else {}
        starts = rng.uniform(0.1, [2, 6, 0.6, 6, 0.6], (4, 5))
        best = min(least_squares(residuals, start, bounds=(0, 20), **options).cost for start in starts)
        assert ours == pytest.approx(best * (1 if objective == "huber" else 2), rel=1e-4)


def test_what_the_runs_cannot_show_is_named():
    assert not fit_law("chinchilla", Runs(GRID, noisy(additive(**GRID))), refits=100).unidentified
    data_alone = fit_law("chinchilla", Runs(GRID, noisy(2 + 50 / TOKENS**0.28)), refits=100).unidentified
    assert {"A", "alpha"} <= set(data_alone)
    assert "beta" not in data_alone

    no_floor = fit_law("power-floor", Runs({"x": X}, 9 * X**-0.1 * (1 + X / 1e5) ** -0.05), refits=100)
    assert "E" in no_floor.unidentified
    assert no_floor.parameters["E"].estimate == 0 < no_floor.parameters["E"].high

    fresh = GRID | {"unique_tokens": TOKENS}
    assert "R_D" in fit_law("data-constrained", Runs(fresh, noisy(repeated(**fresh))), refits=20).unidentified


def test_repeats_of_a_point_do_not_narrow_what_the_form_misses():
    def width(copies):
        runs = Runs({"x": X.repeat(copies)}, broken(X).repeat(copies))
        _, low, high = fit_law("power", runs).parameters["alpha"]
        return high - low

    assert width(10) == pytest.approx(width(1), rel=0.05)


def test_known_errors_widen_the_intervals():
    loss = noisy(2 + 90 / X**0.5, 0.001)
    shifted = loss * (1 + 0.02 * np.random.default_rng(0).standard_normal((300, 1)))
    _, low, high = fit_law("power-floor", Runs({"x": X}, loss, shifted), refits=300).parameters["E"]
    assert high - low == pytest.approx(2 * 1.96 * 0.02 * 2, rel=0.2)


@pytest.mark.parametrize(
    ("sizes", "law", "form"),
    [
        ({"x": X}, lambda x: 9 / x**0.2, "power"),
        ({"x": X}, lambda x: 2 + 90 / x**0.5, "power-floor"),
        ({"x": X}, broken, "broken"),
        (GRID, additive, "chinchilla"),
        (REPEATS, repeated, "data-constrained"),
    ],
)
def test_the_planted_form_is_chosen(sizes, law, form):
    choice = choose_law(Runs(sizes, law(**sizes)), refits=20)
    assert (choice.law.form.name, choice.law.emphasis) == (form, 0)
    larger = {name: 20 * size.max() for name, size in sizes.items()}
    prediction = choice.predict(**larger)
    assert prediction.estimate == pytest.approx(law(**larger), rel=1e-3)
    assert prediction.far


def test_a_form_chosen_for_the_largest_sizes_does_not_spoil_the_smallest():
    loss = noisy(2 + 90 / np.maximum(X, 1e4) ** 0.5, 0.001)
    estimate, low, high = choose_law(Runs({"x": X}, loss), refits=40).band(x=X)
    assert estimate == pytest.approx(loss, rel=0.02)
    assert np.all(high < 1.1 * low)


@pytest.mark.parametrize("fit", [lambda runs: fit_law("chinchilla", runs, refits=200), choose_law])
def test_advice_equals_the_closed_form(fit):
    law = fit(Runs(GRID, noisy(additive(**GRID), 0.0005)))

    def best(flops):
        params = (0.34 * 40 / (0.28 * 50)) ** (1 / 0.62) * (flops / 6) ** (0.28 / 0.62)
        return {"params": params, "tokens": flops / 6 / params, "loss": additive(params, flops / 6 / params)}

    needed = np.exp(brentq(lambda log: best(np.exp(log))["loss"] - 2.5, 10, 60))
    for advice, truth in [
        (best_sizes(law, 1e14), best(1e14)),
        (size_for(law, 2.5), best(needed) | {"flops": needed}),
    ]:
        for name, (estimate, low, high) in advice.values.items():
            assert estimate == pytest.approx(truth[name], rel=0.03)
            assert low < estimate < high < 2 * low
    assert size_for(law, 1.5).values["flops"].estimate == np.inf
    assert best_sizes(law, 1e25).far


def test_only_the_law_that_knows_of_repeats_answers_for_limited_data():
    choice = choose_law(Runs(REPEATS, noisy(repeated(**REPEATS), 0.05)), refits=20)
    sizes = {"params": 1e7, "tokens": 1e12, "unique_tokens": 1e4}
    assert choice.shares[:-1].any()
    assert choice.predict(**sizes) == choice.candidates[-1].predict(**sizes)


def test_the_last_value_leads_only_where_it_predicted_the_largest_runs():
    x = X[:6]
    falling = 2 + 90 / x**0.5
    stuck, lawful = (
        choose_law(Runs({"x": x}, noisy(loss, 0.0002)), refits=20)
        for loss in (falling.clip(falling[-2]), falling)
    )
    assert (stuck.shares[-1], lawful.shares[-1]) == (1, 0)
    assert stuck.predict(x=10 * x[-1]).estimate == pytest.approx(falling[-2], rel=0.001)


def test_one_size_for_a_loss_and_limited_data():
    law = fit_law("power-floor", Runs({"x": X}, 2 + 90 / X**0.5), refits=50)
    assert size_for(law, 2.01).values["x"].estimate == pytest.approx(9000**2, rel=1e-3)
    law = fit_law("data-constrained", Runs(REPEATS, repeated(**REPEATS)), refits=20)
    params = np.geomspace(1e3, 1e7, 5000)
    best = params[repeated(params, 1e14 / 6 / params, 1e6).argmin()]
    assert best_sizes(law, 1e14, unique_tokens=1e6).values["params"].estimate == pytest.approx(best, rel=0.01)


def test_isoflop_finds_the_planted_exponent_and_leaves_out_a_budget_without_a_valley():
    flops, spread = (
        grid.ravel() for grid in np.meshgrid(np.geomspace(1e12, 1e16, 5), np.geomspace(1 / 3, 3, 7))
    )
    params = 0.95 * (flops / 6) ** (0.28 / 0.62) * spread * np.where(flops < 2e12, 30, 1)
    sizes = {"flops": noisy(flops, 0.002), "params": params, "tokens": flops / 6 / params}
    law = fit_isoflop(Runs(sizes, noisy(additive(params, sizes["tokens"]), 0.0002)))
    _, low, high = law.parameters["token_exponent"]
    assert low < 0.34 / 0.62 < high < low + 0.05
    assert (len(law.valleys), len(law.left_out)) == (4, 1)


@pytest.mark.parametrize(
    ("form", "sizes", "loss", "message"),
    [
        ("chinchilla", {"params": PARAMS[:12], "tokens": TOKENS[:12]}, None, "3 distinct values of tokens"),
        ("chinchilla", {"params": X, "tokens": 20 * X}, None, "cannot be told apart"),
        ("power-floor", {"x": np.repeat(X[:3], 3)}, None, "at least 4 distinct sizes, and there are 3"),
        ("power", {"x": np.full(9, 1e3)}, None, "all sizes are equal"),
        ("power", {"x": X}, np.linspace(0.2, 0.6, 14), "do not fall"),
        ("power", {"x": X}, np.full(14, 2.0), "do not fall"),
        ("power", {"x": X}, np.r_[np.ones(13), np.nan], "finite loss"),
        ("power", {"x": X - 1e3}, None, "finite x"),
        ("chinchila", GRID, None, "Did you mean 'chinchilla'"),
    ],
)
def test_runs_that_cannot_decide_a_law_are_refused(form, sizes, loss, message):
    with pytest.raises(InputError, match=message):
        fit_law(
            form, Runs(sizes, np.linspace(3, 2, len(next(iter(sizes.values())))) if loss is None else loss)
        )
