from pathlib import Path

import pytest

from scaling.study import make_plan, read_study

CONFIGS = Path(__file__).parents[1] / "configs"


@pytest.mark.parametrize("name", sorted(file.stem for file in CONFIGS.glob("*.toml")))
def test_a_built_in_study_is_valid(name):
    assert read_study(name).name == name


def test_the_species_fill_their_ladders_at_equal_data(mirror):
    plan, _ = make_plan(read_study("species"))
    assert {max(cell.level for cell in corpus.cells) for corpus in plan.corpora.values()} == {4000}
    assert not any(local.too_small for local in plan.transfers)
