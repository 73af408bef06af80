import io
import json

import numpy as np
import pytest
from Bio import Phylo

from scaling import InputError
from scaling.data.parts import named_corpora
from scaling.measures.compression.ncd_tree import distances, ncd_tree

PRIMATES = {"baboon", "gibbon", "orangutan", "gorilla", "chimpanzee", "human"}
FERUNGULATES = {
    "cat",
    "dog",
    "graySeal",
    "harborSeal",
    "pig",
    "horse",
    "donkey",
    "indianRhinoceros",
    "whiteRhinoceros",
}
RODENTS = {"mouse", "rat", "cricetulusGriseus", "squirrel", "fatDormouse", "guineaPig"}


def groups(tree):
    return [{leaf.name for leaf in clade.get_terminals()} for clade in tree.find_clades()]


def test_the_distance_is_its_formula():
    sequences = [np.array(symbols) for symbols in ([0, 1, 2, 3], [2, 3, 4, 5, 6], [0, 1, 2, 3])]
    found = distances(sequences, lambda symbols, _: len(set(symbols)))
    assert found.tolist() == [[0, 3 / 5, 0], [3 / 5, 0, 3 / 5], [0, 3 / 5, 0]]


@pytest.fixture
def family(saved):
    """Synthetic: two pairs of sisters and an outsider, under awkward names."""
    rng = np.random.default_rng(0)

    def child(letters, share):
        return np.where(rng.random(len(letters)) < share, rng.choice(list("abcdefgh"), len(letters)), letters)

    root = child(np.full(3000, "a"), 1)
    left, right = child(root, 0.06), child(root, 0.06)
    leaves = {
        "a (1)": child(left, 0.02),
        "it's": child(left, 0.02),
        "b:1,2": child(right, 0.02),
        "β;": child(right, 0.02),
        "far": child(root, 0.5),
    }
    return [str(saved(f"family/{name}.txt", "".join(letters))) for name, letters in leaves.items()]


@pytest.mark.parametrize(
    ("compressor", "method"), [("ctw", "nj"), ("ctw", "average"), ("xz", "complete"), ("ppmd", "nj")]
)
def test_a_planted_family_is_found_and_its_names_survive_newick(family, compressor, method):
    found = ncd_tree(named_corpora(family, 9), compressor, method, outgroup="far")
    read = groups(Phylo.read(io.StringIO(found.newick), "newick"))
    for group in ({"a (1)", "it's"}, {"b:1,2", "β;"}, {"a (1)", "it's", "b:1,2", "β;"}):
        assert group in read


def test_bad_requests_are_refused(family, saved):
    for given, options, cause in [
        (family[:2], {}, "takes 3 to"),
        (family, {"outgroup": "fra"}, "Did you mean 'far'"),
        (family, {"compressor": "zip"}, "no compressor"),
        ([*family, str(saved("note.txt", "a note"))], {}, "'note' has only 6 symbols"),
        ([*family, family[0]], {}, "given twice"),
    ]:
        with pytest.raises(InputError, match=cause):
            ncd_tree(named_corpora(given, 9), **options)


@pytest.mark.slow
def test_the_command_takes_a_folders_files_and_draws(family, scaling, tmp_path):
    found = json.loads(scaling("tree", tmp_path / "family", "--plot", tmp_path / "tree.svg", "--json").stdout)
    assert len(found["distances"]) == found["newick"].count(",") == 5  # one comma is in a name
    assert "b:1,2" in (tmp_path / "tree.svg").read_text()


@pytest.mark.slow
def test_the_mammals_fall_into_their_orders(mirror):
    found = groups(ncd_tree(named_corpora(["mitochondria"], 99)).tree)
    assert all(group in found for group in (PRIMATES, FERUNGULATES, RODENTS))


def test_the_coronaviruses_fall_into_their_groups(mirror):
    found = groups(ncd_tree(named_corpora(["spike-proteins"], 99)).tree)
    assert {"BCoV", "HCoVOC43", "HEV", "MHV", "RtCoV"} in found
    assert {"CCoV", "FCoV", "TGEV", "PRCoV", "PEDV"} in found
