"""Made-up pages, with the habits of each edition."""
# ruff: noqa: RUF001

import json
import unicodedata

import pytest

from scaling.data.catalogue.editions import EDITIONS
from scaling.data.readers.files import File

LATIN = """Auctor: Liber I\r\n\t \r\n LIBER PRIMVS \r\n 1 \t 2 \t 3\r\n[ 1 ] Cælum <est> altum, 5 \r
ut λόγος dicit (Gen. 1, 3) po\0êta.\r\n\r\n\t Auctor \r\n\t The Latin Library \r\n\t The Classics Page"""
GREEK = "<auth. 1.1>\t\u0314\u0301Ελλην δ’ [ἦν] 12 ἐί\u0308ση （καὶ σο-\n"
GREEK += "<auth. 1.2> φός） \u1fceΙλιον^\n"
POEMS = [
    ["山高（一作「低」）月[小]。", "水{氵/各}石出。", "（見《某書》（卷一）。", "又注。"],
    ["今按此詩。"],
]
SANSKRIT = """<TEI><teiHeader>Header</teiHeader><text><lg><l>Rāma-candrō vanaṁ gacchati / 1.2 //</l>
<l>so+api <note>thus B</note>kr̥ṣṇaḥ [v.l. kāla] // ABC_1.3 //</l></lg></text></TEI>"""
TIBETAN = ["[1a]\n[1a.1]{D1}ཀ་{ཁ་,ག་}\n[1a.2]ང་#(ཅ་,ཆ་)\n", "[1xb.1]ཇ། {D2a}ཉ།\n"]


@pytest.mark.parametrize(
    ("edition", "contents", "expected"),
    [
        ("latin-library", [LATIN], ["Caelum est altum,\nut dicit poeta.\n"]),
        ("tesserae", [unicodedata.normalize("NFD", GREEK)], ["Ἕλλην δ' ἦν ἐΐση (καὶ σοφός) Ἴλιον\n"]),
        ("tang-poems", [json.dumps([{"paragraphs": lines} for lines in POEMS])], ["山高月小。\n水□石出。\n"]),
        ("sarit", [SANSKRIT], ["rāmacandro vanaṃ gacchati ||\nso 'pi kṛṣṇaḥ ||\n"]),
        ("kangyur", TIBETAN, ["ཀ་ཁ་ང་ཅ་ཇ། ", "ཉ།"]),
    ],
    ids=list(EDITIONS),
)
def test_only_the_text_is_left(saved, edition, contents, expected):
    files = [File.named(f"{n}.xml", saved(f"{n}.xml", content)) for n, content in enumerate(contents)]
    texts = ["".join(document.chunks) for document in EDITIONS[edition](files)]
    assert list(filter(None, texts)) == expected
