import shutil

import numpy as np
import pytest

from scaling.cluster.queue import Queue
from scaling.data import MarkovSource, Source, load_corpus, split
from scaling.runner.training import tasks_for
from scaling.study import make_plan, read_study
from scaling.study.file import study_of
from scaling.training.run import held_out_samples

CHAIN = '[corpora]\nchain = { markov = { symbols = "100k" } }\n'


@pytest.fixture
def planned(tmp_path):
    def plan(text, encoding="utf-8"):
        (tmp_path / "study.toml").write_text(text, encoding)
        return make_plan(read_study(tmp_path / "study.toml"))[0]

    return plan


def places(plan):
    return {(cell.run.shape.params, cell.level) for cell in plan.corpora["chain"].cells}


def test_a_sweep_is_a_grid_and_all_is_the_training_split(planned):
    plan = planned(CHAIN + '[sweep]\nparams = [200, "800"]\ndata = ["1k", 1e3, "ALL"]')
    assert places(plan) == {(200, 1000), (800, 1000), (200, 80_000), (800, 80_000)}
    assert len(plan.runs()) == 4 * 3


def test_a_cross_has_one_data_ladder_and_model_ladders_at_two_data_sizes(planned):
    plan = planned(CHAIN + "[sweep]\nparams = [200, 800]\ndata = [500, 1000, 2000, 4000]\ncross = 800")
    assert places(plan) == {(800, 500), (800, 1000), (800, 2000), (800, 4000), (200, 1000), (200, 4000)}


def test_a_shorter_context_adds_one_model_ladder(planned):
    plan = planned(CHAIN + "[sweep]\nparams = [200, 800]\ndata = [500, 1000]\ncontext = [16, 64]")
    assert {(run.shape.params, run.unique_tokens) for run in plan.runs() if run.shape.context == 16} == {
        (200, 1000),
        (800, 1000),
    }


def test_contexts_share_samples_with_room_for_the_longest(planned):
    plan = planned(CHAIN.replace("100k", "1M") + "[sweep]\nparams = 200\ndata = 50000\ncontext = [64, 1024]")
    splits = split(load_corpus(Source(markov=MarkovSource(symbols="1M"))))
    short, long = (
        (
            run.training_sample(splits.train.corpus),
            *held_out_samples(splits.train.corpus, *run.held_out_sizes),
        )
        for run in plan.runs()
        if run.seed == 0
    )
    for first, second in zip(short, long, strict=True):
        assert np.array_equal(first.symbols, second.symbols)
        assert np.mean(first.history() >= 512) > 0.75


def test_a_flop_budget_gives_each_size_the_same_compute(planned):
    plan = planned(CHAIN + '[sweep]\nparams = [200, "12k"]\nflops = 1e10')
    assert {run.regime for run in plan.runs()} == {"budget"}
    assert [plan.expected_flops(run) for run in plan.runs()] == pytest.approx([1e10] * 6, rel=0.01)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_study_saved_on_windows_is_the_same_study(planned, encoding):
    assert planned(CHAIN.replace("\n", "\r\n"), encoding) == planned(CHAIN)


def test_ids_do_not_depend_on_paths_or_names(tmp_path, planned):
    (tmp_path / "a.txt").write_text(" ".join(map(str, range(2000))))
    shutil.copy(tmp_path / "a.txt", tmp_path / "b.txt")
    first, second = (
        planned(f'name = "{name}"\n[corpora]\n{name} = {{ path = "{name}.txt" }}') for name in "ab"
    )
    assert [run.id for run in first.runs()] == [run.id for run in second.runs()]


def test_workers_keep_to_their_own_shapes_and_every_run_is_taken_once(planned):
    plan = planned(CHAIN + "[sweep]\nparams = [200, 800]\ndata = [500, 1000]")
    queue, groups, taken = Queue(tasks_for(plan, list(plan.runs()), packed=False)), {}, {"a": [], "b": []}
    for worker in "ab" * 6:
        groups[worker] = queue.choose(queue.pending, groups.get(worker), groups.values())
        taken[worker] += [task.key.run for task in queue.take(groups[worker], 1)]
    assert [len({run.shape for run in runs}) for runs in taken.values()] == [1, 1]
    assert ({*taken["a"], *taken["b"]}, queue.pending) == (set(plan.runs()), {})


def test_the_quick_start_has_six_corpora_with_a_data_size_in_common():
    plan, _ = make_plan(read_study("quickstart"))
    levels = [{cell.level for cell in corpus.cells} for corpus in plan.corpora.values()]
    assert [len(ladder) for ladder in levels] == [7, 7, 3, 6, 4, 7]
    assert max(set.intersection(*levels)) == 4000


def swept(**sweep):
    table = {"name": "a", "seeds": 1, "corpora": {"a": {"markov": {}}}, "sweep": sweep}
    return make_plan(study_of(table))[0].corpora["a"].cells


def test_the_default_sweep_leaves_out_models_far_above_their_data():
    def largest(cells):
        return {cell.level: round(cell.run.shape.params, -4) for cell in cells}

    assert largest(swept(data=[250, "4k", "16k"])) == {250: 10_000, 4000: 50_000, 16_000: 200_000}
    assert largest(swept(data=250, params=[200, 800, "3k", "12k", "50k"])) == {250: 50_000}


def test_tiny_shapes_compete_and_the_largest_size_is_checked_against_other_decays():
    cells = swept(data=["1k", "4k"], params=[200, 800, "3k", "12k"])
    smallest = [cell.run.shape for cell in cells if cell.coordinates.params == 200 and cell.level == 1000]
    assert [(shape.width, shape.depth) for shape in smallest] == [(4, 1), (6, 1), (4, 2)]
    plain, *checks = (cell.run for cell in cells[-3:])
    assert [cell.check for cell in cells[-4:]] == [False, False, True, True]
    assert {(run.shape, run.unique_tokens) for run in checks} == {(plain.shape, 4000)}
    ratios = [run.recipe.weight_decay / plain.recipe.weight_decay for run in checks]
    assert ratios == pytest.approx([0.5, 2], rel=0.01)
    assert len(swept(data="1k", params=[200, 800])) == 2
