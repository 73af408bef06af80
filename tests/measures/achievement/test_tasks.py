import datetime
import json
import time
from dataclasses import dataclass

import numpy as np
import pytest

from scaling import InputError
from scaling.data import load_corpus, split
from scaling.measures.achievement.field_file import BUILT_IN, read_fields
from scaling.measures.achievement.fields import (
    Attempt,
    ShortestPath,
    attempt,
    attempts,
    intelligence,
    omega,
    union,
)
from scaling.measures.achievement.learners import LEARNERS, Learner
from scaling.measures.achievement.learning import learns
from scaling.runner.actors import named_actor

# From a to e the shortest way is by b, c and d. Leaving it at b, by x and y, comes back at d.
ERRAND = """
start = "a"
goal = "e"
edges = [["a", "on", "b"], ["b", "on", "c"], ["c", "on", "d"], ["d", "on", "e"],
         ["b", "off", "x"], ["x", "on", "y"], ["y", "on", "d"]]
"""
FILE = f"""
[[fields.town.tasks]]
name = "errand"
deadline = 5
weight = 3
{ERRAND}
[[fields.town.tasks]]
name = "greeting"
prompt = "hello, "
answer = "moon"

[fields.later]
date = 2030-01-01
[[fields.later.tasks]]
name = "the same errand"
deadline = 5
{ERRAND}
[[fields.later.tasks]]
name = "rush"
deadline = 4
weight = 4
seconds = 0.5
{ERRAND}
[fields.both]
union = ["town", "later"]
"""


@dataclass
class Script:
    """Its moves by name; it repeats the last."""

    moves: list

    def begin(self, world, seed):
        self.world, self.left, self.seen = world, list(self.moves), []

    def act(self, observation, reward):
        self.seen.append((observation, reward))
        move = self.left.pop(0) if len(self.left) > 1 else self.left[0]
        return move() if callable(move) else self.world.actions.index(move)


@pytest.fixture
def fields(saved):
    return read_fields([str(saved("fields.toml", FILE))])


@pytest.mark.parametrize(
    ("moves", "score"),
    [
        ("on", 1),
        ("off", 0),
        ("on on off", 2 / 4),
        ("on off on", 3 / 4),
        ("off on", 1),
        ("off off on", 3 / 4),
        ("off on off on", 2 / 4),
    ],
)
def test_whole_and_partial_paths_detours_and_missed_deadlines(fields, moves, score):
    assert attempt(fields[0].tasks[0], Script(moves.split())) == Attempt(score)


def test_the_first_wrong_symbol_ends_an_answer(fields):
    assert [attempt(fields[0].tasks[1], Script(list(word))).score for word in ("moon", "moan", "soon")] == [
        1,
        0.5,
        0,
    ]


def test_weights_unions_and_the_omega_field(fields):
    town, later, both = fields
    tried = attempts(fields, lambda task: Script(list("moan") if task.strict else ["on", "off", "on"]))
    unions = both, union("reversed", [later, town]), union("twice", [town, town])
    scores = [intelligence(field, tried).estimate for field in (town, later, *unions)]
    united = (3 * 0.75 + 0.5 + 4 * 0.5) / 8
    assert scores == pytest.approx([(3 * 0.75 + 0.5) / 4, (0.75 + 4 * 0.5) / 5, united, united, scores[0]])
    assert [len(omega(fields, datetime.date(year, 1, 1)).tasks) for year in (2029, 2030)] == [2, 3]


def test_a_shortest_path_actor_scores_one_everywhere(fields, chain_corpus):
    fields += read_fields(list(BUILT_IN), chain_corpus)
    tried = attempts(fields, ShortestPath, practice=1)
    assert {intelligence(field, tried) for field in fields} == {(1, 1, 1)}


def test_the_interface_gives_nothing_away(fields):
    attempt(fields[0].tasks[0], actor := Script(["on"]))
    assert actor.seen == [((node,), 0) for node in range(4)]
    assert vars(actor.world).keys() == {"symbols", "actions", "rewards", "spoken"}
    for field in read_fields(["copying", "arithmetic", "mazes"]):
        assert len({task.world for task in field.tasks}) == 1


def test_built_in_answers_are_right_and_passages_are_held_out(saved):
    def text(task):
        symbols = [*task.shows[0], *(action for _, action, _ in task.edges)]
        return "".join(task.world.symbols[symbol] for symbol in symbols)

    sums, copies = read_fields(["arithmetic", "copying"])
    for question, answer in (line.split("=") for task in sums.tasks for line in text(task).split("\n")):
        terms = [int(question[0]), *(int(question[n : n + 2]) for n in (1, 3, 5))]
        assert answer == "".join(str(sum(terms[:n]) % 10) for n in (2, 3, 4))
    assert all(len(set(line.split())) == 1 for task in copies.tasks for line in text(task).split("\n"))
    corpus = load_corpus(saved("counting.txt", " ".join(map(str, range(9999)))))
    tested = corpus.decode(split(corpus).test_sample(10**6).symbols)
    assert all(text(task) in tested for task in read_fields(["passages"], corpus)[0].tasks)


@pytest.mark.parametrize(
    ("move", "failure"),
    [
        (lambda: 1 / 0, "raised ZeroDivisionError"),
        (exit, "raised SystemExit"),
        (lambda: 2, "action 2"),
        (lambda: -1, "action -1"),
        (lambda: 1.0, "action 1.0"),
        (lambda: None, "None"),
    ],
)
def test_a_faulty_actor_fails_that_task_alone(fields, move, failure):
    tried = attempts(fields[:1], lambda task: Script(list("moon") if task.strict else ["on", move]))
    [failed], [solved] = tried.values()
    assert (failed.score, solved) == (0, Attempt(1))
    assert failure in failed.failure


def test_a_deadline_in_seconds_interrupts_and_keeps_what_was_solved(fields):
    assert attempt(fields[1].tasks[1], Script(["on", lambda: time.sleep(600)])) == Attempt(
        1 / 4, "it ran out of time"
    )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('["d", "on", "e"]', '["e", "on", "d"]', "goal of the task 'errand' cannot be reached"),
        ('goal = "e"', 'goal = "z"', "'errand' cannot be reached: no edge touches 'z'"),
        ("deadline = 4", "deadline = 3", "'rush' is 4 steps away"),
        ('["b", "off", "x"]', '["b", "on", "x"]', "one action leads from one node to two"),
        ("weight = 3", "weight = -3", "'errand' of the field 'town' has the weight -3"),
        ("weight = 3", "weight = nan", "has the weight nan"),
        ('union = ["town", "later"]', 'kind = "mazes"\nweight = 0', "field 'both' are all zero"),
        ('union = ["town", "later"]', 'kind = "mazes"\ncount = 1', "'both' has fewer than two"),
        ('union = ["town", "later"]', "tasks = []", "'both' has fewer than two"),
        ('"town", "later"', '"twon"', "Did you mean 'town'"),
        ("seconds", "secnds", "Did you mean 'seconds'"),
        ('answer = "moon"', "", "needs start, goal"),
    ],
)
def test_a_bad_field_is_refused_by_name(saved, old, new, cause):
    with pytest.raises(InputError, match=cause):
        read_fields([str(saved("fields.toml", FILE.replace(old, new)))])


def test_practice_teaches_a_learner_a_maze(saved):
    [mazes] = read_fields([str(saved("small.toml", '[fields.small]\nkind = "mazes"\nsteps = 3\ncount = 10'))])
    actor = named_actor("q-lambda").make()
    before, after = (
        intelligence(mazes, attempts([mazes], actor, practice=tries)).estimate for tries in (0, 300)
    )
    assert before < 0.7 < 0.9 < after


class Clock:
    def begin(self, world, seed):
        self.time = 0

    def act(self, observation, reward):
        self.time += 1
        return self.time % 5


class Contrary(Learner):
    """It learns to do what hurts."""

    def act(self, observation, reward):
        return super().act(observation, -reward)


class Echo:
    def begin(self, world, seed):
        self.heard = [0, 0]

    def act(self, observation, reward):
        self.heard.append(observation[0])
        return np.array(self.heard.pop(0))


def test_two_actors_keep_their_own_modules(saved):
    names = []
    for folder in (1, 2):
        saved(f"{folder}/brain.py", f"CHOICE = {folder}")
        code = "import brain\nclass Agent:\n    begin = print\n    def act(self, *_): return brain.CHOICE\n"
        names.append(f"{saved(f'{folder}/agent.py', code)}:Agent")
    assert [named_actor(name).make().act((), 0) for name in names] == [1, 2]
    before = named_actor(names[0]).identity
    saved("1/brain.py", "CHOICE = 333")
    assert named_actor(names[0]).identity != before


def test_learning_is_told_from_luck_from_time_and_from_scoring():
    for name in ("frequency", "q0", "q-lambda", "ctw"):
        assert learns(named_actor(name).make()).verdict == "learns"
    assert learns(Contrary(LEARNERS["frequency"])).verdict == "learns"
    for actor in (named_actor("random").make(), Clock(), Echo(), Script(["3"])):
        assert learns(actor).verdict == "no sign"
    assert learns(Script([lambda: 9])).verdict == "undetermined"


@pytest.mark.slow
def test_the_command_reports_a_failing_actor_and_goes_on(scaling, saved, tmp_path):
    saved("fields.toml", FILE)
    saved(
        "mine.py",
        "class Bad:\n    def begin(self, world, seed): print('hello')\n    def act(self, seen, reward): "
        "return 1\n    \nclass Worse(Bad):\n    def act(self, seen, reward): return 50\n",
    )
    line = "tasks mine.py:Worse mine.py:Bad --field fields.toml --date 2029-01-01 --json --plot tasks.svg"
    done = scaling(*line.split(), cwd=tmp_path)
    found = json.loads(done.stdout)
    assert found["fields"]["omega"] == {"tasks": 2, "date": "2029-01-01"}
    assert [one["task"] for one in found["actors"]["mine.py:Worse"]["failures"]] == ["errand", "rush"]
    assert found["actors"]["mine.py:Bad"]["fields"]["town"]["estimate"] == 0.75
    assert "failed 2 of 3 tasks" in done.stderr
    assert "no actor 'q-lamda'. Did you mean 'q-lambda'" in scaling("tasks", "q-lamda", status=2).stderr
