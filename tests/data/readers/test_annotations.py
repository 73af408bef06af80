"""Transcripts and annotations give what was said or sung, and name what they leave out."""

import io

import numpy as np
import pytest
from scipy.io import savemat

from scaling import InputError, load_corpus

ATF = """Primary publication: None
&X000001 = A receipt
#atf: lang sux
@tablet
@obverse
1. 3(disz) ma2 ($ blank space $) [x]
#tr.en: three boats
2'. e2-gal#
   -sze3
$ rest broken
>>Q000002 14
@translation parallel en project
1. Three boats
   to the palace.

&X000002 = A letter
#atf: lang akk
1.a. a-na be-li2-ia
#lem: ana[to]PRP; bēlu[lord]N
"""
CHAT = """@UTF8
@Begin
@Participants:\tCHI Bo Target_Child,
\tFAT Father
*CHI:\t<I saw> [/] I saw &-um two mouses [: mice] [*] (.) &=points . \x15100_900\x15
%mor:\tpro|I v|see
\tn|mouse .
*FAT:\t+< (be)cause they're
\tso: tiny@f xxx +...
@Comment:\ta door
\tshuts
*CHI:\txxx .
*CHI:\t0 [=! nods] .
*CHI:\tyes ! [+ imit]
@End
"""


def eaf():
    def annotation(tag, name, value, more):
        return f'<{tag} ANNOTATION_ID="{name}" {more}><ANNOTATION_VALUE>{value}</ANNOTATION_VALUE></{tag}>'

    def aligned(name, start, end, value):
        slots = f'TIME_SLOT_REF1="{start}" TIME_SLOT_REF2="{end}"'
        return annotation("ALIGNABLE_ANNOTATION", name, value, slots)

    def child(name, parent, value, more=""):
        return annotation("REF_ANNOTATION", name, value, f'ANNOTATION_REF="{parent}" {more}')

    tiers = {
        '"tx@A" PARTICIPANT="Ana"': [aligned("a2", "t4", "t5", "no wa"), aligned("a1", "t0", "t1", "ke lo")],
        '"tx@B"': [aligned("b1", "t2", "t3", "si tu")],
        '"ft" PARENT_REF="tx@A"': [child("f1", "a1", "good day")],
        '"gloss" PARENT_REF="tx@A"': [
            child("g3", "a2", "NEG"),
            child("g2", "a1", "DAY", 'PREVIOUS_ANNOTATION="g1"'),
            child("g1", "a1", "GOOD"),
        ],
        '"words" PARENT_REF="tx@A"': [aligned("w2", "free", "t1", "lo"), aligned("w1", "t0", "free", "ke")],
    }
    slots = "".join(f'<TIME_SLOT TIME_SLOT_ID="t{n}" TIME_VALUE="{1000 * n}"/>' for n in range(6))
    body = "".join(
        f"<TIER TIER_ID={name}>{''.join(f'<ANNOTATION>{one}</ANNOTATION>' for one in its)}</TIER>"
        for name, its in tiers.items()
    )
    order = f'<TIME_ORDER>{slots}<TIME_SLOT TIME_SLOT_ID="free"/></TIME_ORDER>'
    return f"<ANNOTATION_DOCUMENT>{order}{body}</ANNOTATION_DOCUMENT>"


def notmat(labels, count):
    times = 100.0 * np.arange(count)[:, None] ** 2
    savemat(content := io.BytesIO(), {"labels": labels, "onsets": times, "offsets": times + 50})
    return content.getvalue()


EXPORT = (
    "call\t\t00:00:02.000\t2.0\t00:00:03.000\t3.0\t7\n"
    "who\tA\t00:00:00.000\t0.0\t00:00:01.000\t1.0\tx\n"
    "call\t\t00:00:00.000\t0.0\t00:00:01.000\t1.0\t4\n"
)
CHRONOLOGICAL = (
    '"Praat chronological TextGrid text file"\n0 2 ! all\n2\n'
    '"IntervalTier" "a" 0 2\n"TextTier" "b" 0 2\n1 0 1 "x"\n2 0.5 "H"\n1 1 2 "y"\n'
)
LAYER = (
    '<sv><model sampleRate="10"/><point frame="90" label="b"/><point frame="0" duration="5" label="a"/></sv>'
)
RAVEN = "Selection\tView\tBegin Time (s)\tPeak\tLabel\n" + "".join(
    f"{n}\tWaveform\t{n}\t\t{label}\n{n}\tSpectrogram\t{n}\t{peak}\t{label}\n"
    for n, peak, label in [(1, 50, "a"), (2, 90, "b"), (1, 90, "c"), (2, 50, "d")]
)


@pytest.mark.parametrize(
    ("name", "content", "options", "expected"),
    [
        ("a.txt", ATF, {}, ["3(disz) ma2 [x]\ne2-gal# -sze3\n", "a-na be-li2-ia\n"]),
        ("a.atf", ATF, {"where": "language=sux", "remove": r"[][#]"}, ["3(disz) ma2 x\ne2-gal -sze3\n"]),
        ("a.txt", CHAT, {}, ["I saw I saw um two mouses .\nbecause they're so tiny .\nyes !\n"]),
        ("a.cha", CHAT, {"where": "role=Father"}, ["because they're so tiny .\n"]),
        ("a.cha", CHAT, {"hold_out": "speaker", "tier": "CHI"}, ["I saw I saw um two mouses .\nyes !\n"]),
        ("a.cha", CHAT, {"tier": "mor"}, ["pro|I v|see n|mouse .\n"]),
        ("a.eaf", eaf(), {"tier": "tx"}, ["ke lo\nsi tu\nno wa\n"]),
        ("a.eaf", eaf(), {"tier": "tx@*", "hold_out": "speaker"}, ["ke lo\nno wa\n", "si tu\n"]),
        ("a.eaf", eaf(), {"tier": "gloss", "gap": 2, "where": "speaker=Ana"}, ["GOOD DAY", "NEG"]),
        ("a", eaf(), {"tier": "words"}, ["ke lo"]),
        ("a.txt", EXPORT, {"tier": "call"}, ["4 7"]),
        ("a.txt", EXPORT, {"column": 7, "where": "1=who"}, ["x"]),
        ("a.txt", CHRONOLOGICAL, {"tier": "a"}, ["x y"]),
        ("a.txt", CHRONOLOGICAL, {"tier": ["a", "b"], "column": ["tier", "label"]}, ["a+x b+H a+y"]),
        ("a.svl", LAYER, {"gap": 8}, ["a", "b"]),
        ("a.wav.not.mat", notmat("ia-b", 4), {"gap": 0.4}, ["i a -", "b"]),
        (
            "a.txt",
            "0.0\t3.0\tOwl\t0.91\n3.0\t6.0\tJay\t0.2\n6.0\t9.0\tOwl\t0.8\n",
            {"where": "confidence>0.5"},
            ["Owl Owl"],
        ),
        ("a.txt", RAVEN, {"column": "Label", "bins": "Peak=2"}, ["a+Peak:0 b+Peak:1", "c+Peak:1 d+Peak:0"]),
    ],
    ids=lambda value: str(value)[:14],
)
def test_content(saved, documents, name, content, options, expected):
    assert documents(saved(name, content), **options) == expected


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.eaf", eaf(), {}, "several tiers.*`tier`.*1 'tx@A', 2 'tx@B', 3 'ft'"),
        ("a.eaf", eaf().replace('REF="a2"', 'REF="g3"'), {"tier": 1}, "not a whole ELAN"),
        ("a.txt", EXPORT, {}, "several tiers.*column.*1 'call', 2 'who'"),
        ("a.cha", CHAT, {"tier": "pho"}, r"`tier` has no content.*\*CHI, %mor"),
        ("a.cha", "Just words.", {}, "no CHAT utterances"),
        ("a.not.mat", notmat("abc", 2), {}, "as many `labels` as `onsets`"),
    ],
    ids=lambda value: str(value)[:14],
)
def test_refusals(saved, name, content, options, message):
    with pytest.raises(InputError, match=message):
        load_corpus(saved(name, content), **options)


def test_other_tiers_are_counted_by_name(saved):
    reading = load_corpus(saved("a.eaf", eaf()), tier="tx").reading
    assert reading["passed_over_names"] == {"annotations in other tiers": {"gloss": 3, "words": 2, "ft": 1}}
