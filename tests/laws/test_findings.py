import numpy as np
import pytest
from scipy.special import expit

from scaling.laws import Baseline, Curve, find_convergence, find_emergence, moves

SIZES = 200 * 4.0 ** np.arange(7)
U = np.linspace(0, 1, 9)
DATA = 1000 * 256.0**U


def measured(x, truth, noise, seed=0):
    """Three seeds with `noise` between them, each scored on 20 passages."""
    rng = np.random.default_rng(seed)
    scores = np.asarray(truth)[:, None, None] + noise * rng.standard_normal((len(x), 3, 1))
    return Curve.from_tallies(x, scores + noise * rng.standard_normal((len(x), 3, 20)), np.ones(20))


def converges(truth, x=SIZES, noise=0.001, seed=0, baseline=0.2, bits=None, capped=()):
    bits = 4 * (1 - np.array(truth)) if bits is None else bits
    return find_convergence(
        measured(x, truth, noise, seed),
        Baseline(baseline, 4 * (1 - baseline)),
        bits=measured(x, bits, 4 * noise, seed),
        capped=np.isin(range(len(x)), capped),
    )


def test_intervals_cover_seeds_and_passages():
    rng, covered = np.random.default_rng(0), []
    for _ in range(150):
        sums = (
            0.01 * rng.standard_normal((5, 3, 1))
            + 0.02 * rng.standard_normal(10)
            + 0.02 * rng.standard_normal((5, 3, 10))
        )
        covered += [
            low <= 0 <= high
            for _, low, high in Curve.from_tallies(np.arange(5), sums, np.ones(10)).intervals()
        ]
    assert 0.92 <= np.mean(covered) <= 0.99


def test_a_plateau_is_found_where_it_was_planted():
    findings = [converges(0.8 - 0.3 * 200 / SIZES, seed=seed) for seed in range(20)]
    true_size = 0.3 * 200 / 0.01
    found = [finding for finding in findings if finding.verdict == "found"]
    assert sum(finding.low <= true_size <= finding.high for finding in found) >= 18
    assert found[0].details["at_double_tolerance"] < found[0].estimate < found[0].details["at_half_tolerance"]


@pytest.mark.parametrize("noise", [0.001, 0.01, 0.03])
def test_a_rising_curve_is_seldom_called_converged(noise):
    verdicts = [converges(0.5 + 0.011 * np.arange(7), noise=noise, seed=seed).verdict for seed in range(40)]
    assert sum(verdict in ("found", "below_range") for verdict in verdicts) <= 2


@pytest.mark.parametrize(
    "law",
    [
        lambda n: 0.5 + 0.002 * np.log2(n),
        lambda n: 0.8 - 0.08 * (n / 50) ** -0.3,
        lambda n: 0.8 - 0.2 * (n / 50) ** -0.5,
    ],
)
def test_a_slow_clear_rise_is_no_plateau(law):
    sizes = 200 * 2.0 ** np.arange(9)
    assert converges(law(sizes), sizes, noise=0.0002).verdict == "beyond_range"


def test_a_rising_curve_gives_a_bound_and_sizes_to_try():
    finding = converges(np.linspace(0.3, 0.6, 7))
    assert (finding.verdict, finding.estimate) == ("beyond_range", None)
    assert SIZES[-2] < finding.low <= SIZES[-1] < min(finding.details["sizes_to_try"])


@pytest.mark.parametrize("cut", [5, 6])
def test_a_genomes_false_plateau_is_not_found(cut):
    sizes, accuracy = np.array([192, 768, 3e3, 12e3, 25e3, 98e3]), [0.283, 0.292, 0.300, 0.298, 0.301, 0.309]
    for seed in range(10):
        assert converges(accuracy[:cut], sizes[:cut], seed=seed, baseline=0.268).verdict != "found"


@pytest.mark.parametrize(
    ("truth", "options", "verdict", "reason"),
    [
        ([0.8] * 7, {}, "below_range", "smallest size"),
        ([0.2] * 7, {}, "undetermined", "guessing"),
        ([0.5, 0.7, 0.8, 0.8, 0.75, 0.7, 0.65], {}, "undetermined", "falls"),
        ([0.5, 0.7, *[0.8] * 5], {"capped": [5]}, "undetermined", "step limit"),
        ([0.5, 0.7, *[0.8] * 5], {"bits": np.linspace(2, 1, 7)}, "beyond_range", "the loss"),
        (
            [0.5, 0.8, 0.8, 0.8],
            {"x": np.array([200, 1000, 1100, 1200.0])},
            "beyond_range",
            "not levelled off",
        ),
        ([0.5, 0.8, 0.8], {"x": SIZES[:3]}, "undetermined", "at least 4"),
    ],
)
def test_other_curves_get_a_true_verdict(truth, options, verdict, reason):
    finding = converges(truth, **options)
    assert (finding.verdict, finding.estimate) == (verdict, None)
    assert reason in finding.reason


def test_an_answer_that_moves_with_data_is_noticed():
    plateau = np.array([0.5, 0.6, 0.7, 0.8, 0.8, 0.8, 0.8])
    assert moves(converges(plateau), converges(plateau, seed=1)) is False
    assert moves(converges(plateau), converges(plateau - 0.03)) is True
    assert moves(converges(plateau), converges([0.2] * 7)) is True
    assert moves(converges(plateau), converges([0.5, *[0.8] * 6])) is True


@pytest.mark.parametrize("middle", [0.35, 0.5, 0.66])
def test_a_surge_is_found_where_it_was_planted(middle):
    truth = 0.05 + 0.05 * U + 0.4 * expit((U - middle) / 0.05)
    findings = [find_emergence(measured(DATA, truth, 0.01, seed)) for seed in range(10)]
    assert all(finding.verdict == "found" for finding in findings)
    assert sum(finding.low <= 1000 * 256**middle <= finding.high for finding in findings) >= 9
    assert all(finding.details["onset"]["estimate"] < finding.estimate for finding in findings)


def test_a_step_between_two_sizes_could_be_anywhere_between_them():
    finding = find_emergence(measured(DATA, np.where(U > 0.55, 0.6, 0.1), 0.001))
    assert finding.verdict == "found"
    assert finding.low <= DATA[4] < DATA[5] <= finding.high


@pytest.mark.parametrize("truth", [0.5 * expit((U - 0.95) / 0.06), (0.25 + 0.4 * U) ** 4])
def test_a_surge_that_has_not_ended_gives_at_most_a_bound(truth):
    finding = find_emergence(measured(DATA, truth, 0.002))
    assert finding.estimate is finding.high is None
    assert (finding.verdict, finding.details["ended"]) == ("beyond_range", False)
    assert DATA[4] < finding.low < 1000 * 256**0.95


def test_a_surge_says_if_it_goes_when_the_ladder_starts_later():
    early, late = (
        find_emergence(measured(DATA, 0.6 * expit((U - middle) / 0.05), 0.002)) for middle in (0.25, 0.6)
    )
    assert (early.details["depends_on"], late.details["depends_on"]) == (["range"], [])


def test_a_curve_at_chance_gets_no_advice_to_go_larger():
    sizes, rng = np.geomspace(1e8, 5e11, 8), np.random.default_rng(0)
    for baseline in [Baseline(0.25), None] * 8:
        curve = Curve.from_runs(sizes, 0.245 + 0.015 * np.linspace(0, 1, 8) + rng.normal(0, 0.004, 8))
        assert "sizes_to_try" not in find_convergence(curve, baseline).details


def test_a_fall_of_two_points_or_a_slow_tail_is_no_plateau():
    for seed in range(5):
        assert (
            converges([0.5, 0.7, 0.8, 0.8, 0.8, 0.79, 0.78], noise=0.003, seed=seed).verdict == "undetermined"
        )
        slow = 0.8 - 0.3 * (SIZES / 200) ** -1.5 + 0.004 * np.log10(SIZES / 200)
        assert converges(slow, seed=seed).verdict != "found"


def test_a_plateau_that_six_sizes_confirm_has_a_narrow_interval():
    sizes = 50 * 2.0 ** np.arange(11)
    findings = [converges(0.8 - 0.3 * (sizes / 50) ** -1.2, sizes, 0.003, seed) for seed in range(8)]
    widths = [finding.high / finding.low for finding in findings if finding.estimate]
    assert len(widths) >= 6
    assert max(widths) < 10


def test_a_surge_in_a_wide_gap_gets_a_wide_interval():
    finding = find_emergence(
        Curve.from_runs([7, 16, 41, 100, 690, 1200], [0.01, 0.012, 0.02, 0.1, 0.52, 0.52])
    )
    assert finding.low < 130 < 230 < finding.high


def test_noise_on_the_climb_does_not_hide_a_quiet_plateau():
    x, truth = 50 * 2.0 ** np.arange(11), np.r_[np.linspace(0.2, 0.75, 7), np.full(4, 0.83)]
    errors = np.where(truth < 0.8, 0.03, 0.001)
    curve = Curve.from_runs(x, truth + errors * np.random.default_rng(0).standard_normal(11), errors)
    assert find_convergence(curve, Baseline(0.1)).verdict == "found"


def test_noise_far_above_the_tolerance_shows_no_plateau():
    assert all(converges([0.3, *[0.8] * 6], noise=0.04, seed=seed).estimate is None for seed in range(5))


@pytest.mark.parametrize("noise", [0.0005, 0.01])
@pytest.mark.parametrize(
    "truth",
    [0.1 + 0.4 * U, 0.6 - 0.5 * np.exp(-4 * U), 0.1 + 0.4 * np.sqrt(U), 0.5 - 0.3 * U, 0.5 * np.tanh(3 * U)],
)
def test_smooth_curves_have_no_surge(truth, noise):
    verdicts = [find_emergence(measured(DATA, truth, noise, seed)).verdict for seed in range(10)]
    assert "found" not in verdicts
    assert verdicts.count("none") >= 8


@pytest.mark.parametrize(
    ("x", "truth", "noise", "verdict"),
    [
        (DATA, 0.25 + 0 * U, 0.001, "none"),
        (DATA, 0.99 + 0 * U, 0.001, "undetermined"),
        (DATA, 0.018 * 3 ** (8 * U - 8), 0.0002, "undetermined"),
        (DATA, 0.25 + 0 * U, 0.05, "undetermined"),
        (DATA, 0.05 * expit((U - 0.95) / 0.06), 0.0005, "undetermined"),
        (DATA[:5], [0, 0, 0.5, 1, 1], 0.001, "undetermined"),
    ],
)
def test_flat_noisy_unfinished_and_short_curves(x, truth, noise, verdict):
    assert find_emergence(measured(x, truth, noise)).verdict == verdict


@pytest.mark.parametrize(
    ("truth", "shape", "emergence"),
    [
        (0.6 - 0.3 * U, "declines", "none"),
        (0.3 + 1.2 * U * (1 - U), "non-monotone", "undetermined"),
        (0.6 - 1.2 * U * (1 - U), "non-monotone", "undetermined"),
        (0.24 + 0 * U, "flat", "none"),
        (0 * U, "flat", "none"),
    ],
)
def test_curves_that_do_not_rise_are_read_as_such(truth, shape, emergence):
    curve = Curve.from_runs(DATA, (truth + 0.003 * np.random.default_rng(0).standard_normal(9)).clip(0))
    finding = find_emergence(curve, 0.25)
    assert (finding.details["shape"], finding.verdict) == (shape, emergence)
    assert find_convergence(curve, Baseline(0.25)).verdict == "undetermined"


def test_without_a_chance_level_a_small_rise_is_judged_strictly():
    def verdict(accuracy):
        return find_convergence(Curve.from_runs(SIZES[: len(accuracy)], accuracy)).verdict

    assert verdict([0.74, 0.805, 0.81, 0.811, 0.812, 0.814, 0.813]) == "found"
    assert verdict([0.28, 0.29, 0.3, 0.298, 0.301]) != "found"
    assert verdict([0.25] * 7) == "undetermined"


def test_exact_and_very_long_curves_get_an_interval():
    for x in (DATA, np.geomspace(1e3, 256e3, 500)):
        curve = Curve.from_runs(x, 0.1 + 0.7 * expit(5 * np.log(x / 1e4)))
        for finding, truth in ((find_emergence(curve), 1e4), (find_convergence(curve), 1e4 * 69**0.2)):
            assert finding.low < truth < finding.high


def test_leads_point_to_where_the_doubt_is():
    gains = find_emergence(measured(DATA, np.where(U > 0.55, 0.6, 0.1), 0.001)).acquisition
    assert DATA[4] < max(gains, key=gains.get) < DATA[5]
    assert min(converges(np.linspace(0.3, 0.6, 7)).acquisition) > SIZES[-1]
    assert max(converges([0.8] * 7).acquisition) < SIZES[0]


def test_the_fit_of_a_task_that_never_succeeds_is_not_negative():
    fit = find_emergence(measured(DATA, np.zeros(len(DATA)), 0)).details["fit"]
    assert 0 <= min(fit["y"]) <= max(fit["y"]) < 1e-3
