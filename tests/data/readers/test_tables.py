"""Tables of every format: the choice of column, recordings, filters, bins and nested records."""

import io
import json

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scaling import InputError, load_corpus
from scaling.data import split
from scaling.data.corpus import Split

CALLS = (
    "bird,start,end,call,score,pitch\nx,0,1,up,0.9,100\nx,2,4,low,0.2,900\ny,5,6,up,,\ny,9,11,hum,0.7,800\n"
)
CHATS = [
    {"id": 1, "turns": [{"who": "a", "says": "Is it far?"}, {"who": "b", "says": "Not very."}]},
    {"id": 2, "turns": [{"who": "b", "says": "Come in."}]},
]
BOUTS = {
    "bouts": [
        {"notes": [{"start": 2, "label": "b"}, {"start": 1, "label": "a"}]},
        {"notes": [{"start": 0, "label": "c"}]},
    ]
}


def json_lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def recordings(column, name="{}"):
    """Twelve recordings of two calls each, which sorting would make all owls and then all wrens."""
    rows = (f"{name.format(n)},{n / 100},owl\n{name.format(n)},{5 + n / 100},wren\n" for n in range(12))
    return f"{column},start,label\n" + "".join(rows)


@pytest.mark.parametrize(
    ("name", "content", "options", "expected"),
    [
        ("a.csv", "type,sequence\nalarm,KKT\nfood,TA\n", {}, ["K K T", "T A"]),
        ("a.csv", "label,notes\nup,heard from the far bank\nlow,two birds at once here\n", {}, ["up low"]),
        ("a.csv", "id,song\n1,abcabcab\n2,aabab\n", {}, ["a b c a b c a b", "a a b a b"]),
        ("a.csv", "song\ntrill\npeep\n", {}, ["trill peep"]),
        (
            "a.jsonl",
            '{"v": [{"t": "At first"}, {"t": "And then"}]}',
            {"column": "v.t"},
            ["At first\nAnd then\n"],
        ),
        ("a.csv", "sentence,label\n1,up\n1,low\n", {}, ["up low"]),
        ("a.csv", "text,label\nOne fine day,0\nRain,1\n", {"unit": "label"}, ["One fine day", "Rain"]),
        ("a.csv", "name\nAda\nBo\n", {"column": "name", "content": "text"}, ["Ada\n", "Bo\n"]),
        ("a.csv", 'q,a\nWhy is it so?,"So."\n', {"column": ["q", "a"]}, ["Why is it so?\nSo.\n"]),
        ("a.csv", "tokens\n\"['a', \"\"it's\"\", ',']\"\n['b' 'c']\n[]\n", {}, ["a it's ,", "b c"]),
        ("a.csv", 'input_ids,labels\n"[4, 5]","[-100, 5]"\n[6 7],[6 7]\n', {}, ["4 5", "6 7"]),
        ("a.csv", "label\n[noise]\n[wind]\n", {}, ["[noise] [wind]"]),
        ("a.csv", recordings("filepath"), {}, ["owl wren"] * 12),
        ("a.csv", recordings("source", "night/{}.WAV"), {}, ["owl wren"] * 12),
        ("a.csv", "file,start,label\nx,0,a\n,5,b\ny,1,c\n,6,d\n", {}, ["a b", "c d"]),
        ("a.csv", "file,start,label\nx,0,a\n,5,b\ny,1,c\n,2,d\n", {"where": "label!=c"}, ["a b", "d"]),
        ("a.csv", "bird,wav,start,label\nb,y,1,c\nb,x,5,b\nb,x,0,a\n", {"group": "bird"}, ["a b c"]),
        (
            "a.csv",
            "bird,day,start,label\nb,1,0,a\nb,1,5,b\nb,2,1,c\nb,2,6,d\n",
            {"group": "bird"},
            ["a b", "c d"],
        ),
        ("a.csv", "start,label\n9,c\n0,a\n60,e\n1,b\n10,d\n", {"group": "file", "gap": 20}, ["a b c d", "e"]),
        ("a.csv", "start,end,label\n2,3,b\n0,1,a\n6,7,d\n4,5,c\n", {}, ["a b c d"]),
        ("a.csv", CALLS, {"where": "score >= 0.7"}, ["up hum"]),
        ("a.csv", CALLS, {"where": ["call!=low|hum", "bird~^[xy]"]}, ["up up"]),
        ("a.csv", CALLS, {"where": {"pitch": [100.0, 800]}}, ["up hum"]),
        ("a.csv", CALLS, {"column": ["bird", "call"], "drop": "low"}, ["x+up y+up y+hum"]),
        (
            "a.csv",
            CALLS,
            {"column": "call", "bins": {"duration": 2}, "drop": "hum"},
            ["up+duration:0 low+duration:1 up+duration:0"],
        ),
        (
            "a.csv",
            CALLS,
            {"bins": ["gap=2", "pitch=3"]},
            ["gap:none+pitch:0 gap:0+pitch:2 gap:0+pitch:none gap:1+pitch:1"],
        ),
        ("a.csv", CALLS, {"cut": "low"}, ["up", "up hum"]),
        ("a.csv", CALLS, {"cut": "(?=up)", "limit": 3}, ["up low", "up"]),
        ("a.csv", "x,2,b\ny,0,c\nx,1,a\n", {"column": 3, "time": 2, "where": "1=x"}, ["a b"]),
        ("a", json_lines(CHATS), {"column": "turns.says"}, ["Is it far?\nNot very.\n", "Come in.\n"]),
        (
            "a.json",
            json.dumps({"data": CHATS}, indent=1),
            {"column": "data[].turns[*].says", "where": "data.turns.who=b"},
            ["Not very.\n", "Come in.\n"],
        ),
        ("a.jsonl", json_lines(CHATS), {"column": "turns.0.says"}, ["Is it far?\n", "Come in.\n"]),
        (
            "a.jsonl",
            json_lines(CHATS),
            {"column": "turns.says", "group": "turns.who"},
            ["Is it far?\n", "Not very.\nCome in.\n"],
        ),
        ("a.json", json.dumps(BOUTS), {}, ["a b", "c"]),
        ("a.json", '{"k": {"text": "a"}, "l": {"text": "b"}}', {"column": "*.text"}, ["a\n", "b\n"]),
        ("a.json", '{"text": {"10": "The end.", "9": "It began."}}', {}, ["It began.\nThe end.\n"]),
        ("a.json", '{"n": {"0": 5, "1": 6}, "text": {"0": "a", "1": "b"}}', {}, ["a\n", "b\n"]),
        ("a.json", '{\n"text": "a"\n}\n{\n"text": "b"\n}', {}, ["a\n", "b\n"]),
        ("a.json", '[["a", "b"], ["c"]]', {}, ["a b", "c"]),
        (
            "a.json",
            '[{"poem": [["Up the hill we go"], ["and down we come"]]}]',
            {"column": "poem"},
            ["Up the hill we go\nand down we come\n"],
        ),
        ("a.jsonl", '{"text": "\\n\\tif x:\\n\\t\\ty\\n\\n"}', {}, ["\tif x:\n\t\ty\n"]),
    ],
    ids=lambda value: str(value)[:14],
)
def test_content(saved, documents, name, content, options, expected):
    assert documents(saved(name, content), **options) == expected


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("type,calls\nalarm,KKT\nfood,TA\n", {}, "could be 'type' or 'calls'"),
        ("label,phrase\nalarm,KKTK\nfood,TATA\nfood,AAK\n", {}, "could be 'label' or 'phrase'"),
        ("label,call\ncontrol,up\nplayback,low\n", {}, "could be 'label' or 'call'"),
        (
            "remark2,label\nIt was far too long,0\nI would go again now,1\n",
            {},
            "could be 'remark2' or 'label'",
        ),
        ("tweet,label\nlove it,pos\nnot for me,neg\n", {}, "could be 'tweet' or 'label'"),
        ("title,label\nRates rise once again,0\nThe cup goes north,1\n", {}, "could be 'title' or 'label'"),
        ('labels\n"[-100, 4]"\n', {}, "-100 hides tokens"),
        (recordings("site"), {}, r"Time goes back in 11 of the 24 rows.*perhaps 'site'"),
        ("start,label\n0,a\n5,b\n1,c\n6,d\n", {}, "several recordings"),
        ('tokens\n"[1, 2, ..., 9]"\n', {}, "shortened"),
        ("text\n\"[{'who': 'a'}]\"\n", {}, "holds records"),
        (CALLS, {"where": "call=Up"}, "leaves no content.*call = up"),
        (CALLS, {"where": "call>1"}, "row 2, column 'call': 'up' is not a number"),
        (CALLS, {"where": "call"}, "no condition"),
        (CALLS, {"bins": "bird=2"}, "'x' is not a number"),
        (CALLS, {"bins": "pitch"}, "like gap=4"),
        ("start,label\n0,a\n", {"bins": "gap=2"}, "no column of end times"),
    ],
    ids=lambda value: str(value)[:14],
)
def test_what_is_ambiguous_or_wrong_is_refused(saved, content, options, message):
    with pytest.raises(InputError, match=message):
        load_corpus(saved("a.csv", content), **options)


def test_rows_that_are_left_out_are_counted_and_named(saved):
    reading = load_corpus(saved("a.csv", CALLS), where=["bird=x", "score>0.5"]).reading
    assert reading["passed_over"] == {"rows that `where` leaves out": 3}
    assert reading["passed_over_names"] == {
        "rows that `where` leaves out": {"bird = y": 2, "score not > 0.5": 1}
    }


def test_workbooks(saved, documents):
    book = openpyxl.Workbook()
    for row in (["Owls of the marsh"], [], ["start", "end", "label"], [2.5, 3, 7], [0, 1, "NA"]):
        book.active.append(row)
    book.create_sheet("Notes").append(["Heard in May"])
    book.save(content := io.BytesIO())
    assert documents(saved("a.xlsx", content.getvalue())) == ["NA 7"]
    book.create_sheet("Key").append(["label", "meaning"])
    book.save(content := io.BytesIO())
    with pytest.raises(InputError, match=r"several sheets.*'Sheet', 'Key'"):
        load_corpus(file := saved("b.xlsx", content.getvalue()))
    assert documents(file, sheet="sheet") == ["NA 7"]
    with pytest.raises(InputError, match=r"not a whole \.xlsx"):
        load_corpus(saved("c.xlsx", content.getvalue()[:-99]))


def test_arrow_and_parquet(saved, documents):
    table, expected = pa.Table.from_pylist(CHATS), ["Is it far?\nNot very.\n", "Come in.\n"]
    for name, new in {"set/train/data-0.arrow": pa.ipc.new_stream, "a.feather": pa.ipc.new_file}.items():
        with new(content := io.BytesIO(), table.schema) as writer:
            writer.write_table(table, 1)
        file = saved(name, content.getvalue())
    pq.write_table(table, file.with_name("nameless"))
    for name in ("dataset_dict.json", "train/state.json", "train/cache-0af3.arrow"):
        saved(f"set/{name}", "{}")
    for name in ("set", "a.feather", "nameless"):
        assert documents(file.with_name(name), column="turns.says") == expected
    with pytest.raises(InputError, match="not a whole Arrow"):
        load_corpus(saved("b.arrow", content.getvalue()[:-20]))


def test_bins_are_fitted_on_the_training_split_alone(saved):
    """Each bird has pitches of its own, so the edges show which birds were seen."""
    rng = np.random.default_rng(0)
    pitches = {bird: 1000 * bird + rng.random(200) for bird in range(10)}
    rows = [f"{bird},{pitch}\n" for bird, its in pitches.items() for pitch in its]
    file = saved("a.csv", "bird,pitch\n" + "".join(rows))
    corpus = load_corpus(file, bins="pitch=4", hold_out="bird", test=[7, 8, 9], validation=6)
    expected = np.quantile([pitches[bird] for bird in range(6)], [0.25, 0.75])
    assert corpus.reading["bins"]["pitch"][::2] == pytest.approx(expected, abs=0.02)
    for options in ({"group": "bird"}, {"fold": "2/5"}):
        corpus = load_corpus(file, bins="pitch=4", copies="score", **options)
        train = corpus.passages.of(Split.TRAIN)
        assert np.ptp(np.bincount(corpus.read(train.starts, train.stops))) <= 2


def held_out(corpus):
    """The words of each test passage."""
    test = split(corpus).test
    return sorted(
        corpus.decode(corpus.span(*span)).split() for span in zip(test.starts, test.stops, strict=True)
    )


@settings(max_examples=4)
@given(st.integers(0, 99), st.sampled_from([1, 2, 6]), st.sampled_from(["csv", "jsonl", "conllu"]))
def test_no_unit_and_no_order_of_documents_changes_a_tables_split(tmp_path_factory, seed, words, format):
    rng, file = np.random.default_rng(seed), tmp_path_factory.mktemp("table") / f"a.{format}"
    cells = [[" ".join(rng.choice(["up", "low", "é", "hum"], words)) for _ in range(40)] for _ in range(30)]

    def load(order, **options):
        spelt = {
            "csv": lambda n: "".join(f"{n},{cell}\n" for cell in cells[n]),
            "jsonl": lambda n: json_lines({"n": n, "v": cell} for cell in cells[n]),
            "conllu": lambda n: "# newdoc\n" + "".join(f"# text = {cell}\n1\tx\n\n" for cell in cells[n]),
        }[format]
        file.write_text("n,v\n" * (format == "csv") + "".join(map(spelt, map(int, order))))
        return load_corpus(file, **options, **({} if format == "conllu" else {"column": "v", "group": "n"}))

    first = held_out(load(range(30)))
    assert all(held_out(load(rng.permutation(30), unit=unit)) == first for unit in ("character", "label"))
