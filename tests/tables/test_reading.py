"""Tables as people save them give the clean table's numbers, or a message that names the cause."""

import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scaling import InputError
from scaling.tables.columns import groups_of, positive
from scaling.tables.numbers import read_number

CLEAN = [(70e6, 3.25), (160e6, 2.875), (1.3e9, 0.45)]
CSV = "params,loss\n70000000,3.25\n160000000,2.875\n1300000000,0.45\n"


def read(source, said=None, **options):
    [table] = groups_of(source, (), ["loss"], {"say": ([] if said is None else said).append, **options})
    params, loss = table.column("params"), table.column("loss")
    table = positive(table, [params], loss)
    return list(zip(table.numbers(params, sizes=True), table.numbers(loss), strict=True))


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.replace(",", "\t").encode("utf-16"),
        "sep=;\n" + CSV.replace(",", ";").replace(".", ","),
        "Loss, by size; 2024\n\n" + CSV.replace("\n", "\n,\n\n"),
        "Params\n" + CSV,
        'params, loss\nparams,loss,note\n70M,3.25,"big" one\n160M,2.875,\n1.3B,.45,',
        '"params"\t"loss"\n"1"\t70M\t3.25\n"2"\t160M\t2.875\n"3"\t1.3B\t.45',
        'params\tloss\tnote\n70M\t3.25\t"a\n160M\t2.875\tb\n1.3B\t.45\tc',
        CSV + CSV.splitlines()[0],
        ",  PARAMS , Loss,\n0,70M,3.25,\n1, 160m ,2.875,\n2,1.3B,45%,",
        'params,loss\n"70,000,000",3.25\n1.6E+08,2.875\n1.3 billion,.45',
        "params;loss\n70.000.000;3,25\n160\u00a0000\u00a0000;2,875\n1,3B;45 %",
        "Params (M)\tloss\n70\t3,25\n160\t2,875\n1.300\t0,45",
    ],
)
def test_text_files(saved, content):
    said = []
    assert read(saved("a.csv", content), said) == CLEAN
    assert not said


def test_other_kinds_of_table(saved):
    frame = pd.DataFrame(CLEAN, columns=["params", "loss"])
    titled = [
        ["My runs"],
        [],
        [None, "Params", "LOSS"],
        [None, "70M", 3.25],
        [],
        *([None, *row] for row in CLEAN[1:]),
    ]
    sources = [
        frame,
        frame.set_index("params"),
        frame.convert_dtypes(),
        saved("runs.parquet", frame.to_parquet()),
        saved("runs.jsonl", frame.to_json(orient="records", lines=True)),
        saved("runs.json", frame.to_json(orient="records", indent=1)),
        saved("columns.json", frame.to_json()),
        saved("lists.json", json.dumps(frame.to_dict("list"), indent=1)),
        saved("wrapped.json", frame.to_json(orient="table", indent=1)),
        saved("runs.XLSX", workbook(notes=[["Nothing here"]], runs=titled)),
    ]
    assert [read(source) for source in sources] == [CLEAN] * len(sources)


@pytest.mark.parametrize("cell", ["0", "-2.5", "NaN", "inf", "1e999", "", "n/a", "#DIV/0!", "2.5.1", "=1+1"])
def test_a_bad_cell_is_dropped_by_row_and_column(saved, cell):
    said = []
    assert read(saved("a.csv", f"Title\n\n{CSV}5000,{cell}\n"), said) == CLEAN
    assert len(said) == 1
    assert "row 7: column 'loss'" in said[0]


def test_a_row_of_totals_is_dropped_with_a_warning(saved):
    said = []
    assert (
        read(
            saved("a.csv", "run,params,loss\na,70M,3.25\nb,160M,2.875\nc,1.3B,0.45\nTotal,1.53B,6.575"), said
        )
        == CLEAN
    )
    assert "row 5" in said[0]


def test_an_ambiguous_number_needs_the_decimal_mark(saved):
    file = saved("a.csv", "params;loss\n1.000;3\n2.000;2\n")
    with pytest.raises(
        InputError, match=r"row 2, column 'params': '1.000' could be 1000 or 1.000.*--decimal"
    ):
        read(file)
    assert read(file, decimal="comma") == [(1000, 3), (2000, 2)]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "is empty"),
        ("params,loss\n", "a.csv", "no rows"),
        ("params,los\n1,2\n", "a.csv", "Did you mean 'los'"),
        ("params,loss,loss\n1,2,3\n", "a.csv", "2 columns named 'loss'"),
        ("params,loss\n100,2,5\n", "a.csv", "row 2 has more cells"),
        ('params,loss,note\n1,2,"a\n2,1,b\n3,1,c\n', "a.csv", "row 2: a quotation mark is not closed"),
        ("params,loss\n1,x\n", "a.csv", "No row of column 'loss'"),
        ("params,loss,gr\xf6\xdfe\n1,2,3".encode("latin1"), "a.csv", "--encoding"),
        ('{"params": 1, "loss": 2}\n{"params"', "a.jsonl", "row 2: not valid JSON"),
        ("[" * 100_000, "a.json", "not valid JSON"),
        (json.dumps([1, 2]), "a.json", "not an object"),
        ('{"params": 1}\n7\n{"params": 2}\n{"params": 3}\n', "a.jsonl", "row 2: .*not an object"),
        (json.dumps([{"params": 1}, 7]), "a.json", "row 2: .*not an object"),
        ('{\n "loss": 2,\n "tags": []\n}', "a.json", "one JSON object, with no table"),
        ('{\n "log_history": [\n{"step": 1', "a.json", r"not valid JSON \(.*line 3"),
        ('{"a": [{"loss": 1}], "b": [{"loss": 2}]}', "a.json", r"several tables \(a, b\)"),
        ('{"log_history": []}', "a.json", "is empty"),
        ("[]", "a.json", "is empty"),
        (CSV, "a.xlsx", "not a whole .xlsx"),
        (CSV, "a.parquet", "not a whole Parquet"),
        (workbook(a=[["params", "loss"], [1, 2]], b=[["params", "loss"], [1, 3]]), "a.xlsx", "--sheet: a, b"),
        ("params,loss\n" + "1,2\n" * 200_002, "a.csv", "over 200,000 rows"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_get_a_message(saved, content, name, message):
    with pytest.raises(InputError, match=message):
        read(saved(name, content))


@given(st.integers(1, 10**13), st.integers(0, 4), st.sampled_from([".,", ",.", ", ", ".'", "._"]))
def test_any_grouping_reads_back(whole, places, marks):
    value = whole / 10**places
    text = f"{value:,.{places}f}".translate(str.maketrans(".,", marks))
    assert read_number(text, marks[0]) == value


@given(st.text("0123456789.,e-+%kM '", max_size=12))
def test_no_text_crashes(text):
    value = read_number(text, ".")
    assert value is None or not np.isnan(value)
