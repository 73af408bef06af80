"""What is not text is refused by name, and all kinds of text pass. The inputs are made up."""

import gzip
import io
import re

import numpy as np
import pytest

from scaling import InputError, load_corpus
from scaling.data.readers.detection.record_check import seems_to_be

WORDS = ["the", "tide", "comes", "over", "grey", "stones", "and", "leaves", "salt", "behind", "it"]


def lines(template, count=30):
    """`n` counts from 1, `t` and `u` are a start and an end, `w` is a word and `s` a sentence."""
    rng = np.random.default_rng(0)
    return "".join(
        template.format(
            n=n,
            t=1.5 * n,
            u=1.5 * n + 1,
            r=rng.integers(1000, 9999),
            w=rng.choice(WORDS),
            s=" ".join(rng.choice(WORDS, 6)),
            z=" ".join(rng.choice(WORDS, 6)),
        )
        + "\n"
        for n in range(1, count + 1)
    )


TEXTS = {
    "prose with commas": lines("In {r}, {s}, and {z}."),
    "numbered verses": lines("1:{n} {s}"),
    "verses in columns": lines("GEN\t1\t{n}\t{s}"),
    "verses between bars": lines("2|{n}|{s}"),
    "short numbered lines": lines("{n}. {w}"),
    "numbered Chinese": lines("{n} 山高水長"),
    "cited verse": lines("<hom. il. 1.{n}>\t{s}"),
    "half-lines": lines("{s}\t{z}"),
    "drama": lines("NURSE: {s}\nCLERK: {z}\nBOY: {w}"),
    "drama with tabs": lines("NURSE\t{s}\nCLERK\t{w}"),
    "a poem by the clock": lines("03:{n:02} {w} {w} again"),
    "a diary": lines("1871-05-{n:02} {s}"),
    "cuneiform": lines("{n}. {n}(disz) udu niga ki lu2-{{d}}utu-ta"),
    "cuneiform with ids": lines("P{r}01.{n}: a-na be-li2-ia qi2-bi2-ma"),
    "Linear B": lines("KN Fp {n} di-{w}-jo / di-we OLE S {n}"),
    "numbered signs": lines("{r} 342 {r} 059"),
    "Gardiner's signs": lines("G17 D21 N{n} X1"),
    "digits": lines("{r}"),
    "rising numbers": "".join(f"{n} {n + 1} {n + 2} {n + 3}\n" for n in range(0, 400, 4)),
    "hex": lines("0x{r}, 0x{n:02x}, 0xfe,"),
    "bouts": lines("iiabc{w}"),
    "Python": lines("def f{n}(a, b):\n    x = a[{n}] + {r}\n    return {{'k': x}}"),
    "C": lines("#define FLAG_{w} 0x{r}\n\tif (a < b) {{ return p->q; }}"),
    "Markdown": lines("## {w}\n\n{s} <b>{w}</b>, {z} and/or [{w}](http://example.org/{n})."),
}
RECORDS = {
    "a table with a header": [
        "word,count\n" + lines("{w}{w},{n}"),
        "id\ttext\n" + lines("{n}\t{s}"),
        "bird,call,song\n" + lines("a,{w},{w}"),
    ],
    "annotations with their times": [
        lines("{t} {u} {w}"),
        lines("{t},{u},{s}"),
        lines("a.wav\t{t}\t{u}\t{s} {z}"),
        lines("tx\t\t{n}000\t{n}500\t{s}"),
    ],
    "a log, or a transcript": [
        lines("2031-04-02 10:{n:02}:07,120 INFO {s} {z}"),
        lines("[00:{n:02}.40] {s}"),
        lines("12/03/2031, 14:{n:02} - Ann: {s}"),
        lines('10.0.0.{n} - - [02/Apr/2031:10:00:{n:02} +0000] "GET /{w} HTTP/1.1" 200 {r}'),
    ],
    "their tags": [lines("{w} NN B-NP O"), lines("{w}\tB-LOC"), lines("{n}\t{w}\t{w}\tNOUN")],
    "a tag on each": [lines("{w}/nn {w}/vb the/at ./."), lines("{w}_NN {w}_VBZ the_DT")],
    "text in tags": [
        lines("<DOC n={n}>\n{s}\n{z}\n{s}\n</DOC>"),
        lines('<s id="{n}">{s}</s>'),
        lines("<text>\n<w>{w}</w>\n</text>"),
    ],
    "a table of records": [lines("{s}\t1\n{z}\t0"), lines("{r}{r};{w};0.{r}"), lines("{s}\t{z}\tCC-BY #{r}")],
    "a table of numbers": [lines("{t},0.{r},0.{r}"), lines("{t} 0.{r}")],
    "mostly numbers, times or ids": [lines("utt_{r} 1 {t} 0.25 {w}")],
    "a field on each line": [lines("id: {r}\nname: {w}\nnote: {s}\n")],
    "not valid JSON": [lines("{{'id': {n}, 'text': '{s}'}}")],
    "a list of addresses": [lines("https://example.org/{w}/{n}")],
}


@pytest.mark.parametrize("kind", TEXTS)
def test_text_passes(saved, kind):
    assert load_corpus(saved("a.txt", TEXTS[kind])).symbols == len(TEXTS[kind].encode())


@pytest.mark.parametrize("kind", RECORDS)
def test_records_are_seen_for_what_they_are(kind):
    for content in RECORDS[kind]:
        assert kind in (seems_to_be(content) or ""), content[:80]


def test_records_are_refused_unless_they_are_called_text(saved, documents):
    file = saved("a.txt", content := lines("{t} {u} {w}"))
    with pytest.raises(InputError, match=r"a\.txt seems to be annotations.*`format` to audacity"):
        load_corpus(file)
    assert documents(file, format="text") == [content]
    assert documents(file, format="audacity") == [" ".join(content.split()[2::3])]
    assert documents(saved("a.py", content)) == [content]


def test_a_few_records_among_texts_are_passed_over_by_name(saved):
    saved("texts/index.txt", lines("{t} {u} {w}", 5))
    corpus = load_corpus(saved("texts/a.txt", content := lines("{s}", 300)).parent)
    assert corpus.symbols == len(content)
    assert corpus.reading["passed_over_names"] == {"files that seem to be records": {"index.txt": 1}}


def arrays():
    np.savez(content := io.BytesIO(), np.arange(9))
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a", b"%PDF-1.7\n\xe2\xe3", "a PDF"),
        ("a.txt", "<!DOCTYPE html><p>a", "an HTML page"),
        ("a.txt", "##fileformat=VCFv4.2\n", r"variants \(VCF\)"),
        ("a.txt", "\\ref 1\n\\tx ama\n\\ge mother\n", "Toolbox"),
        ("a.txt", "( (S (NP (DT a)) (VP b)))", "Penn"),
        ("a.txt", gzip.compress(b"words"), r"compressed.*Add \.gz"),
        ("a.npz", arrays(), "archive of arrays"),
        ("a.mat", b"MATLAB 5.0 MAT-file\0", "MATLAB"),
        ("a.parquet", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS"),
    ],
    ids=lambda value: str(value)[:10],
)
def test_other_formats_are_named_and_no_misreading_is_advised(saved, name, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        load_corpus(saved(name, content))
    assert not re.search("`format`|`encoding`", str(refusal.value))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "1\n00:00:01,000 --> 00:00:02,000\nolá\n\n2\n00:00:03,000 --> 00:00:04,000\nadeus\n"),
        ("a.vtt", "WEBVTT\n\n00:01.000 --> 00:02.000\n<v Ana>olá\n\n00:03.000 --> 00:04.000\nadeus\n"),
        ("a.txt", "\\ref 1\n\\tx olá\n\\ge hello\n\n\\ref 2\n\\tx adeus\n\\ge bye\n"),
    ],
)
def test_the_advice_gives_the_words(saved, documents, name, content):
    with pytest.raises(InputError) as refusal:
        load_corpus(file := saved(name, content))
    [pattern] = re.findall("`remove` to '(.*)'", str(refusal.value))
    assert documents(file, remove=pattern) == ["olá\nadeus\n"]


def test_a_text_may_have_a_binary_formats_suffix(saved, documents):
    assert documents(saved("debates.pt", "Olá.\n")) == ["Olá.\n"]


def test_readmes_are_passed_over_by_name(saved):
    for name in ("00_README_first.pdf", "ReadMe.rtf", "LICENSE-CC", "licence_to_sing.txt"):
        folder = saved(f"texts/{name}", "words").parent
    corpus = load_corpus(folder)
    assert corpus.documents == 1
    assert len(corpus.reading["passed_over_names"]["README and licence files"]) == 3
