import json
import os
import sys
import warnings

import numpy as np
import plain_bf
import pytest
from gymnasium.utils.env_checker import check_env

from scaling import InputError
from scaling.data.synthetic import bf
from scaling.data.synthetic.bf_programs import pool
from scaling.measures.achievement.environments import ProgramEnvironment, TaskEnvironment
from scaling.measures.achievement.field_file import read_fields
from scaling.measures.achievement.learners import LEARNERS, Learner
from scaling.measures.achievement.universal import EpisodeResult, Horizon, measure, play, seeds_of
from scaling.runner.actors import named_actor

PUBLISHED = {"frequency": 40.2, "q0": 41.8, "q-lambda": 44.3}


@pytest.fixture(scope="module")
def trials():
    return [(program, seed) for seed, program in enumerate(pool(150, 0).programs)]


def played(names, horizon=Horizon()):  # noqa: B008
    return lambda trials: {
        name: list(play(named_actor(name).make(), trials[name], horizon)) for name in names
    }


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        (",.", [(100, 2), (-50, 2), (0, 2)]),
        (",,.", [(0, 2), (100, 2), (-50, 2)]),
        (">+.<,.", [(50, 4), (100, 1), (-100, 2)]),
        (",[.+]", [(100, 0), (-50, 2), (0, 2)]),
    ],
)
def test_worked_programs(program, expected):
    (environment := ProgramEnvironment(program)).reset(seed=0)
    assert [environment.step(action)[1::-1] for action in (4, 1, 2)] == expected


def test_the_compiled_machine_is_the_plain_one(trials):
    rng = np.random.default_rng(0)
    for program, seed in [*trials, ("+[>+]", 0), (",.[,]+[<>]", 0), ("%[[.>%]<,]", 0)]:
        plain, compiled = plain_bf.Machine(program, seed), bf.new_machine()
        bf.load(compiled, bf.assemble(program), seed)
        for action in rng.integers(5, size=40).tolist():
            assert bf.cycle(compiled, action) == plain.cycle(action)


@pytest.mark.parametrize("name", LEARNERS)
def test_a_compiled_agent_is_the_plain_one_and_is_itself_through_the_interface(trials, name):
    class Outsider(Learner):
        pass

    expected = [plain_bf.score(name, program, seeds_of(seed), 100) for program, seed in trials[:40]]
    for kind in (Learner, Outsider):
        assert [one.score for one in play(kind(LEARNERS[name]), trials[:40], Horizon(100))] == pytest.approx(
            expected, abs=1e-9
        )


def test_the_published_order_and_scores():
    found = measure(list(LEARNERS), played(LEARNERS), within=0.5)
    assert found["random"]["low"] <= 0 <= found["random"]["high"]
    for name, published in PUBLISHED.items():
        assert found[name]["estimate"] == pytest.approx(published, abs=3)
        assert found[name]["high"] - found[name]["low"] <= 1
    assert found["q0"]["minus"]["frequency"]["low"] > 0 < found["q-lambda"]["minus"]["q0"]["low"]


def test_intervals_cover_the_mean_of_a_far_larger_plain_sample():
    actor, horizon = Learner(LEARNERS["q0"]), Horizon(50)
    truth = np.mean(
        [
            one.score
            for one in play(actor, list(zip(pool(40_000, 999).programs, range(40_000), strict=True)), horizon)
        ]
    )
    found = [measure(["q0"], played(["q0"], horizon), within=2, seed=seed)["q0"] for seed in range(60)]
    assert sum(one["low"] <= truth <= one["high"] for one in found) >= 52
    assert max(one["programs"] for one in found) < (1.96 * 25 / 2) ** 2  # which a plain sample would need


def test_discounts():
    class Late:
        def begin(self, world, seed):
            self.reward = None

        def act(self, observation, reward):
            self.reward = reward if self.reward == 0 else self.reward or 0
            return 0 if self.reward < 0 else 4

    # It wins 100 from the first cycle with one sign. With the other it loses 100 once, and then wins.
    for discount, first in [("mean", 1 / 3), ("0.5", 4 / 7), ("inverse-square", 36 / 49)]:
        [result] = play(Late(), [(",.", 0)], Horizon(3, discount))
        assert result.score == pytest.approx(100 * (1 - first))
    for bad in ("1", "0", "-0.5", "nan", "harmonic"):
        with pytest.raises(InputError, match="discount"):
            Horizon(3, bad)


def test_an_endless_cycle_is_cut_off_and_counted_and_a_faulty_agent_loses_one_program():
    class Faulty(Learner):
        def act(self, observation, reward):
            return 7 if observation == (3,) else super().act(observation, reward)

    endless, failed, fine = play(
        Faulty(LEARNERS["frequency"]), [(",.[-]+[><]", 0), (",.[-]+.", 0), (",.", 0)], Horizon(50)
    )
    assert (endless.cut_off, endless.score) == (100, fine.score)
    assert failed == EpisodeResult(-100, 0, "its action 7 is not a whole number from 0 to 4")


def test_the_environments_pass_gymnasiums_own_check():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for environment in (
            ProgramEnvironment(",%.."),
            *(TaskEnvironment(field.tasks[0]) for field in read_fields(["mazes", "copying"])),
        ):
            check_env(environment, skip_render_check=True)
    with pytest.raises(InputError, match="brackets paired"):
        ProgramEnvironment("][")


def test_a_ctw_agent_learns_to_earn(trials):
    assert np.mean([one.score for one in play(named_actor("ctw").make(), trials[:20], Horizon(200))]) > 15


@pytest.mark.slow
def test_your_own_agent_gets_the_same_scores_on_ray_and_resumes(scaling, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import os\nclass Sticky:\n"
        "    def begin(self, world, seed):\n        self.action = 0\n"
        f"        print('noise'); open({str(tmp_path / 'pids')!r}, 'a').write(f'{{os.getpid()}} ')\n"
        "    def act(self, observation, reward):\n"
        "        self.action = (self.action + (reward <= 0)) % 5\n        return self.action\n"
    )
    line = ["agents", "mine.py:Sticky", "frequency", "--episode", 100, "--within", 3, "--json"]
    here = scaling(*line, "--plot", "agents.png", cwd=tmp_path).stdout
    assert json.loads(here)["mine.py:Sticky"]["low"] > 0
    (tmp_path / "pids").unlink()
    eager = "import sys; from scaling.runner import agents; agents._WORTH_RAY = 0; "
    eager += "from scaling.cli import main; sys.argv[:4] = ['']; main()"
    assert scaling(*line, "--out", "kept", before=[sys.executable, "-c", eager], cwd=tmp_path).stdout == here
    assert len(set((tmp_path / "pids").read_text().split())) > 1 or os.cpu_count() == 1
    (tmp_path / "pids").unlink()
    assert scaling(*line, "--out", "kept", cwd=tmp_path).stdout == here
    assert not (tmp_path / "pids").exists()
