"""Each format gives its content and nothing else."""

import pandas as pd
import pytest

from scaling import InputError, load_corpus
from scaling.data.readers.files import zstd

BOOK = """The Project Gutenberg eBook of A Tale
Licence words.

*** START OF THIS PROJECT GUTENBERG EBOOK A TALE
OF TWO LINES ***

Produced by Some Volunteers and
their friends

A TALE

Once upon a time.

End of Project Gutenberg's A Tale

*** END OF THIS PROJECT GUTENBERG EBOOK A TALE ***
More licence.
"""
TEI = """<!DOCTYPE TEI [<!ENTITY et "and">]><TEI xmlns="http://www.tei-c.org/ns/1.0">
<teiHeader><p>About this file</p></teiHeader><text><body>
<div type="textpart" subtype="poem" n="1"><head>One</head><sp><speaker>A</speaker>
  <l>Café <hi>au</hi>
     lait<note>a <l>note</l></note> &et;<!-- no --> bre<lb break="no"/>ad<lb/>too</l></sp></div>
<div type="textpart" subtype="poem" n="2">
  <p>So:<quote><l>a</l><l><choice><sic>x</sic><corr>b</corr></choice></l></quote></p></div>
</body></text></TEI>"""
EDITION = """<TEI><div type="edition"><opener>Dear</opener><ab><w>In</w><w>d&aelig;mon</w> hon
<lb break="no"/>our <subst><del>cat</del><add>dog</add></subst><gap><desc>torn</desc></gap></ab></div>
<div type="translation"><p>English</p></div><div type="commentary"><p>Found in 1902.</p></div></TEI>"""
CONLLU = """# newdoc id = a
# text = Vámonos.
1-2 Vámonos _ _ _ _ _ _ _ SpaceAfter=No
1 Vamos ir VERB _ _ 0 root _ _
2 nos yo PRON _ _ 1 obj _ _
3 . . PUNCT _ _ 1 punct _ _

# newdoc
1-2 del _ _ _ _ _ _ _ _
1 de de ADP _ _ 3 case _ _
2 el el DET _ _ 3 det _ _
2.1 es ser AUX _ _ _ _ 3:cop _
3 mar mar NOUN _ _ 0 root _ SpaceAfter=No
4 ! ! PUNCT _ _ 3 punct _ _
"""
CONLLU = "".join(line if "#" in line else line.replace(" ", "\t") for line in CONLLU.splitlines(True))
GENBANK = """LOCUS       TINY                      12 bp    DNA     linear   BCT 01-JAN-2000
FEATURES             Location/Qualifiers
     CDS             1..12
                     /translation="MKV"
ORIGIN
        1 atgaaagtct aa
//
"""
RAVEN = """Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tAnnotation
1\tWaveform 1\t1\t10.5\t11\tnan
1\tSpectrogram 1\t1\t10.5\t11\tnan
2\tSpectrogram 1\t1\t2\t3\tNA
3\tSpectrogram 1\t1\t3.5\t4\t07
4\tSpectrogram 1\t1\t4\t5\t
"""
GRID = (
    'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n3\n<exists>\n2\n'
    '"IntervalTier"\n"phones"\n0\n3\n3\n0\n1\n"ʃ"\n1\n2\n""\n2\n3\n"é"\n'
    '"TextTier"\n"tones"\n0\n3\n1\n1.5\n"H*"'
)
CASES = [
    ("a.txt", BOOK, {}, ["A TALE\n\nOnce upon a time.\n"]),
    (
        "a.txt",
        "Gutenberg\n*END*THE SMALL PRINT! *END*\n\nWords.\n\nEnd of The Project Gutenberg Etext",
        {},
        ["Words.\n"],
    ),
    ("a.txt", "> Not FASTA\nbut a quotation\n", {}, ["> Not FASTA\nbut a quotation\n"]),
    ("a.txt", "é b\n\nc", {"unit": "label", "group": "line"}, ["é b", "c"]),
    ("a.txt", "aé b", {"unit": "character", "drop": " "}, ["aéb"]),
    (
        "a.txt",
        "P1.1: a [x]\nP1.2: b\n# no\nP2.1: c",
        {"heading": r"(P\d)\.\d: ", "remove": r"^#.*|\[.*]"},
        ["a\nb\n", "c\n"],
    ),
    ("a.txt", "SabE\n\nSé\n", {"format": "lines", "drop": ["S", "E"]}, ["a b", "é"]),
    ("a.txt", "up, NA,\nlow call, up\nup", {"format": "lines"}, ["up NA", "low call up", "up"]),
    (
        "a.txt",
        "#=IVTFF Eva- 2.0\n<f1r> <! $Q=A>\n<f1r.1,@P0> <%>a.[b:c],{d}<!n><->@254;\n",
        {},
        ["a b,d \ue0fe\n"],
    ),
    (
        "a.jsonl",
        '{"id": 1, "text": "e\\u0301\\r\\nb"}\n\n{"text": null}\n{"text": "c"}',
        {},
        ["é\nb\n", "c\n"],
    ),
    ("a.jsonl", '{"a": {"b": ["x", 2]}}\n{"a": {"b": ["NA"]}}', {"column": "a.b"}, ["x 2", "NA"]),
    ("a.json", '[{"paragraphs": ["山。", "水。"]}, {"paragraphs": ["月"]}]', {}, ["山。\n水。\n", "月\n"]),
    ("a.json", '[{"text": "a"},\n {"text": "b"}]', {"group": "file"}, ["a\nb\n"]),
    ("a.csv", 'Songs, 2024\n\nID;Text\n1;"a;\nb"\n;\n2;é', {}, ["a;\nb\n", "é\n"]),
    ("a.tsv", 'text\tn\n"Yes," she said\t1\n', {}, ['"Yes," she said\n']),
    ("a.csv", "bird,start,label\nx,2,NA\ny,1,c\nx,1,nan\n", {"group": "Bird"}, ["nan NA", "c"]),
    ("a.csv", "start,label\n3,c\n2,b\n1,a\n", {}, ["a b c"]),
    (
        "a.csv",
        "start,label\n" + "".join(f"{n % 10},{n}\n" for n in range(12)),
        {},
        ["0 1 2 3 4 5 6 7 8 9", "10 11"],
    ),
    ("a.csv", "Common Name,p\nBlue Jay,1\nBlue Jay,2\n", {"column": "common name"}, ["Blue Jay Blue Jay"]),
    ("a.csv", "s1, a, b\ns2, c\ns1, d, e,\n", {"column": "2-", "group": 1}, ["a b d e", "c"]),
    ("a.xml", TEI, {}, ["Café au lait and bread too\n", "So: a b\n"]),
    ("a.xml", TEI, {"elements": ["head", "speaker"], "unit": "label", "group": "file"}, ["One A"]),
    ("a.xml", TEI, {"skip": ["hi", "quote"], "group": "body"}, ["Café lait and bread too\nSo:\n"]),
    ("a.conllu", CONLLU, {}, ["Vámonos.\n", "del mar!\n"]),
    ("a.conllu", CONLLU, {"column": "UPOS"}, ["VERB PRON PUNCT", "ADP DET NOUN PUNCT"]),
    ("a.fa", "; note\n>one acgt\nACg\n\nt-N\n>empty\n>two\nT", {"drop": "N"}, ["A C G T", "T"]),
    ("a", "ac\ngt", {"format": "fasta", "unit": "character"}, ["ACGT"]),
    ("a.txt", GENBANK * 2, {"unit": "byte"}, ["ATGAAAGTCTAA"] * 2),
    ("a.txt", RAVEN, {}, ["NA 07 nan"]),
    ("a.txt", RAVEN.replace(".", ","), {"gap": 5}, ["NA 07", "nan"]),
    ("a.txt", "2.5\t3.0\tb c\n\\\t1.0\t9.0\n0,5\t1,0\tNA\n1.0\t1.0\t\n", {}, ["NA b c"]),
    ("a.TextGrid", GRID, {"tier": "Phones"}, ["ʃ é"]),
    ("a.TextGrid", GRID, {"tier": 2}, ["H*"]),
    (
        "a.TextGrid",
        GRID.replace('0\n1\n"ʃ"', '-1 5e-05 ! "no"\n"item [3] ""q"""'),
        {"tier": 1},
        ['item [3] "q" é'],
    ),
    ("a.txt", "Owls, 2024\n" + RAVEN, {}, ["NA 07 nan"]),
    ("a.txt", "-1\t1.5\ta\t\n", {}, ["a"]),
    ("a.seq", ">a\n\nacgt acgt\n", {}, ["A C G T A C G T"]),
    ("a.csv", "file,onset_ms,label\nx,900,b\ny,1,c\nx,1,a\nx,2000,d\n", {"gap": 1}, ["a b", "d", "c"]),
    ("a.csv", "line,label\n1,a\n2,b\n1,c\n", {"group": "line"}, ["a c", "b"]),
    (
        "a.csv",
        "onset,label\n" + "".join(f"{n * 2 % 40 + n // 20},{n // 20}\n" for n in range(40)),
        {},
        [" ".join("01" * 20)],
    ),
    ("a.csv", "timestamp,label\n2020-01-02 00:00,b\n2020-01-01T10:00:00,a\n", {}, ["a b"]),
    ("a.csv", "call\ncall\nsong\n", {}, ["call song"]),
    ("a.csv", "bird,labels\n1,a b\n2,b\n", {}, ["a b", "b"]),
    ("a.txt", '"n"\t"label"\n"1"\t7\t"a"\n"2"\t7\t"b"\n', {"column": "label"}, ["a b"]),
    ("a.tsv", 'id\ttext\n1\t"a\n2\tb"\n', {}, ['"a\n', 'b"\n']),
    ("a.txt", "@a\nacgN\n+a\n@+II\n@b\nT\n+\nI\n", {"drop": "n"}, ["A C G", "T"]),
    ("a.conllup", "# global.columns = ID FORM\n1\tOwls\n2\thoot\n", {}, ["Owls hoot\n"]),
    ("a", '<doc id="4" url="u" title="A">\nA\n\nB &amp; c\n</doc>\n' * 2, {}, ["A\nB & c\n"] * 2),
    ("a.txt", "a\n\n b\n\n<|endoftext|>\n\nc<|endoftext|>d", {}, ["a\n\n b\n", "c\n", "d\n"]),
    ("a.txt", "The '<|endoftext|>' token.", {}, ["The '<|endoftext|>' token."]),
    ("a.txt", "One. * Two\nmore. * Three", {"cut": r"\*"}, ["One.\n", "Two\nmore.\n", "Three\n"]),
    ("a.txt", "YabYc\nd", {"format": "lines", "cut": "Y"}, ["a b", "c", "d"]),
    ("a.txt", "Y Y1 a Y b", {"format": "lines", "cut": "(?=Y )"}, ["Y Y1 a", "Y b"]),
    ("a.txt", "a b;c d", {"format": "lines", "cut": ";"}, ["a b", "c d"]),
    ("a.xml", "<TEI><said>Go</said><p><s>A.</s><s><del>B</del>C.</s></p></TEI>", {}, ["Go\nA. C.\n"]),
    ("a.xml", '<TEI><div n="urn:cts:x"><p>A <del>B</del></p></div></TEI>', {}, ["A B\n"]),
    ("a.xml", "<a><n>x y</n><n>z</n></a>", {"elements": "n", "content": "labels"}, ["x y z"]),
    ("a.xml", EDITION, {}, ["Dear\nIn d\u00e6mon honour dog\n"]),
]


@pytest.mark.parametrize(("name", "content", "options", "expected"), CASES, ids=lambda value: str(value)[:12])
def test_content_however_it_was_saved(saved, documents, name, content, options, expected):
    assert documents(saved(name, content), **options) == expected
    resaved = [
        ("windows/" + name, content.replace("\n", "\r\n").encode("utf-8-sig")),
        ("wide/" + name, content.replace("é", "e\u0301").encode("utf-16")),
    ]
    assert len({load_corpus(saved(*file), **options).digest for file in [(name, content), *resaved]}) == 1


def test_parquet_and_bytes(saved, documents):
    table = pd.DataFrame(
        {"text": ["a", None, "b"], "label": [1.0, None, 2.0], "song": [["x", "y"], [], ["x"]]}
    )
    file = saved("a.parquet", table.to_parquet())
    found = [documents(file, **options) for options in ({}, {"column": "label"}, {"column": "song"})]
    assert found == [["a\n", "b\n"], ["1 2"], ["x y", "x"]]
    assert load_corpus(saved("a.dat", b"\0\xff\r\n"), format="bytes").alphabet == (0, 10, 13, 255)


def test_what_is_empty_is_passed_over_and_counted(saved):
    for name, content in {
        "0.txt": "",
        "1.txt": "Selection\tView\tBegin Time (s)",
        "2.txt": RAVEN,
        "README": "x",
    }.items():
        file = saved(f"calls/{name}", content)
    corpus = load_corpus(file.parent)
    assert (corpus.documents, corpus.empty_documents) == (1, 2)
    assert corpus.reading["passed_over"] == {"README and licence files": 1, "rows without a label": 1}


def test_xml_counts_and_names_only_what_it_leaves_out(saved):
    content = """<TEI><teiHeader><p>About</p></teiHeader><div><head>One</head><p>a<note>b</note></p>
    <spanGrp type="ft"><span>c</span><span>d</span></spanGrp></div><div><lb/>loose<lb/><p>e</p></div></TEI>"""
    assert load_corpus(saved("a.xml", content)).reading["passed_over_names"] == {
        "editorial XML elements": {"head": 1, "note": 1},
        "XML elements whose text was not chosen": {"ft": 2, "div": 1},
    }


def test_zstandard_with_a_long_window(saved, documents):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    content = packer.compress(b'{"body": "a"}\n') + packer.flush()
    assert documents(saved("posts.zst", content)) == ["a\n"]
    with pytest.raises(InputError, match="cut short"):
        load_corpus(saved("posts.zst", content[:-2]))


def test_a_format_picks_its_files_from_a_mixed_folder(saved, documents):
    saved("calls/a.wav", "RIFF")
    folder = saved("calls/a.txt", RAVEN).parent
    with pytest.raises(InputError, match="several formats: 1 raven"):
        load_corpus(folder)
    assert documents(folder, format="raven") == ["NA 07 nan"]


def test_translations_name_their_passages_alike(saved):
    ces = '<cesDoc><body><div type="chapter" id="b.JOH.3"><seg>a</seg></div></body></cesDoc>'
    corpora = [
        load_corpus(saved("a.xml", ces)),
        load_corpus(
            saved("b.xml", '<TEI><div type="Chapter" xml:id="x" n="JHN.3"><p>d</p></div></TEI>'), work="bible"
        ),
        load_corpus(saved("JHN.3.txt", "b"), work="bible"),
        load_corpus(saved("a.csv", "chapter,text\nJHN.3,c"), work="bible", group="chapter"),
    ]
    assert len({(corpus.aligned, *corpus.keys) for corpus in corpora}) == 1


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        (
            "a.txt",
            RAVEN.replace("Annotation", "Common Name"),
            {},
            "`column` option, from: 'Selection'.*'Common Name'",
        ),
        (
            "a.txt",
            RAVEN.replace("3.5", "soon"),
            {},
            r"row 5, column 'Begin Time \(s\)': 'soon' is not a time",
        ),
        ("a.csv", "unit,species\na,b", {}, "could be 'unit' or 'species'"),
        ("a.csv", "n,Name,Act\n1,Robin,song\n2,Wren,call\n3,Wren,alarm", {}, "from: 'n', 'Name', 'Act'"),
        ("a.csv", "a\nb\na\n", {}, "Is 'a' the header"),
        ("a.csv", "n,label,kind\n1,,a", {}, "'label' is empty throughout"),
        (
            "a.csv",
            "onset,label\n" + "".join(f"{n % 5},{n % 3}\n" for n in range(50)),
            {},
            "several recordings",
        ),
        ("a.csv", "label\na", {"group": "bird"}, "no column 'bird'"),
        ("a.csv", "id,text\n1,a, b", {}, "row 2 has more cells"),
        ("a.csv", 'id,text\n1,"a\n2,b', {}, "row 2.*quotation marks"),
        ("a.csv", "text\ncafé".encode("latin1"), {}, r"a\.csv.*`encoding`"),
        ("a.jsonl", '{"text": "a"}\n{"text"', {}, "row 2: not valid JSON"),
        ("a.jsonl", '{"text": "\\ud800"}', {}, "half a character"),
        ("a.jsonl", '{"a":' * 5000, {}, "not valid JSON"),
        ("a.parquet", "PAR1", {}, "not a whole Parquet"),
        ("a.TextGrid", GRID, {}, "several tiers.*1 'phones', 2 'tones'"),
        ("a.TextGrid", GRID[:-60], {}, "not a whole TextGrid"),
        (
            "a.xml",
            "<a><title>x</title><para>y</para><para>z</para></a>",
            {},
            r"`elements` option: para \(2\), title",
        ),
        ("a.xml", TEI, {"group": "chapter"}, "no element or type 'chapter'"),
        ("a.xml", "<TEI><p>café</p></TEI>".encode("latin1"), {}, "`encoding`"),
        ("a.xml", f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]><TEI><p>&e9;</p></TEI>', {}, "amplification"),
        ("a.xml", "<TEI>" + "<p>" * 1000, {}, "depth"),
        ("a.fa", ">a\nACGT\n<html>", {}, "'<' is not a base"),
        ("a.gb", GENBANK[:-9], {}, "not a whole GenBank"),
        ("a.conllu", "1\tword\nx\ty\n", {}, "not CoNLL-U"),
        ("a.fq", "@a\nACGT\n+\nII", {}, "not a whole FASTQ"),
        ("a.xml", '<a><b label="x"/></a>', {}, "in attributes"),
        ("a.txt", "abcabcabc\nabab,abc\n", {"format": "lines"}, "Some lines have ','"),
        ("a.html", "<p>a</p>", {}, "is an HTML page"),
        ("a.txt", "a", {"drop": "a"}, "empty once those labels are dropped"),
        ("a.txt", "abc", {"drop": "ab"}, "single characters"),
        ("a.txt", "a", {"colum": "a"}, "Did you mean 'column'"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_bad_input_names_its_cause(saved, name, content, options, message):
    with pytest.raises(InputError, match=message):
        load_corpus(saved(name, content), **options)


def test_xml_reaches_no_other_file(saved):
    secret, definitions = saved("secret.txt", "secret"), saved("more.dtd", '<!ENTITY x "secret">')
    for doctype in (f'[<!ENTITY x SYSTEM "{secret.as_uri()}">]', f'SYSTEM "{definitions.as_uri()}"'):
        with pytest.raises(InputError, match="never read"):
            load_corpus(saved("a.xml", f"<!DOCTYPE TEI {doctype}><TEI><p>a &x;</p></TEI>"))
