import pytest

from simstudy.core import limits
from simstudy.core.errors import InputError, LimitError
from simstudy.sites import Alignment, read_alignment, write_alignment

ROWS = {"Homo_sap": "ACGTACGTAC-TRY", "homo_sap": "ACGTACGTAC-TRY", "12": "ACGAACGTNCGT?A"}
A, B, C = ROWS.values()


def nexus(matrix, options="", datatype="dna", count=3):
    return (
        f"#NEXUS\n[made by hand]\nbegin data;\ndimensions ntax={count} nchar=14;\n"
        f"format datatype={datatype} missing=? gap=- {options};\nmatrix\n{matrix}\n;\nend;\n"
    )


def lines(template, rows=ROWS):
    rows = rows.items() if isinstance(rows, dict) else rows
    return "".join(template.format(name, row, row[:6], row[6:]) for name, row in rows)


LAYOUTS = {
    "fasta": lambda rows: lines(">{0}\n{2}\n{3}\n\n", rows),
    "relaxed": lambda rows: " 3 14\n" + lines("{0} {1}\n", rows),
    "wrapped": lambda rows: "3 14\n" + lines("{0}  {2}\n{3}\n", rows),
    "interleaved": lambda rows: (
        f"3 14\n{lines('{0} {2}' + chr(10), rows)}\n" + lines("   {3}\n", rows)
    ),
    "nexus": lambda rows: nexus(lines("{0} {1}\n", rows)),
    "nexus_interleaved": lambda rows: nexus(
        lines("{0} {2}\n", rows) + "\n" + lines("{0} {3}\n", rows), "interleave"
    ),
}


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "data.txt").write_bytes(text.encode())
        return read_alignment(tmp_path / "data.txt")

    return read


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_alignment(read, layout):
    assert read(LAYOUTS[layout](ROWS)).sequences() == ROWS
    lower = {name: row.lower() for name, row in ROWS.items()}
    assert read("\ufeff\n" + LAYOUTS[layout](lower).replace("\n", "\r\n")).sequences() == ROWS


@pytest.mark.parametrize("layout", LAYOUTS)
def test_rna_has_the_patterns_of_dna(read, layout):
    rna = read(LAYOUTS[layout]({name: row.replace("T", "U") for name, row in ROWS.items()}))
    assert (rna.patterns.states == Alignment.from_sequences(ROWS).patterns.states).all()


@pytest.mark.parametrize("template", [("{0:10}{1}\n", ""), ("{0:10}{2}\n", "{3}\n")])
def test_strict_phylip_names_may_hold_spaces_and_touch_the_sequence(read, template):
    rows = {"Salmo gair": A, "H. sapiens": B, "Cat": C}
    assert read("3 14\n" + "\n".join(lines(part, rows) for part in template)).sequences() == rows


def test_nexus_quotes_match_characters_state_lists_and_other_blocks(read):
    matrix = f"'Zoë b' {A}\nb ............{{AG}}(CT)\nc [note] {C}"
    text = nexus(matrix, "matchchar=.") + "begin trees; tree t = (b,c,'Zoë b'); end;"
    assert read(text).sequences() == {"Zoë b": A, "b": B, "c": C}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("position", range(3))
@pytest.mark.parametrize(
    "row", [A[:-2], A + "AC", "MKLEFPQILVEEFL"], ids=["short", "long", "protein"]
)
def test_a_bad_row_is_named(read, layout, position, row):
    rows = [("one", A), ("two", B)]
    rows.insert(position, ("odd", row))
    with pytest.raises(InputError, match=r"data\.txt.*'odd'"):
        read(LAYOUTS[layout](rows))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("names", [("x", "x", "y"), ("x", "y", "x"), ("y", "x", "x")])
def test_a_repeated_name_is_named(read, layout, names):
    with pytest.raises(InputError, match=r"'x'.* repeated|Repeated.*'x'"):
        read(LAYOUTS[layout](list(zip(names, ROWS.values()))))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not an alignment"),
        ("(a,b,c);", "not an alignment"),
        (">a\n", "holds no sequence"),
        (">a\nMKLE\n>b\nMKLE", "'a' has 'L' at site 3.*protein"),
        (">a\nACGT\n>b\nAC.T", r"'b' has '\.' at site 3"),
        (">a\nACGT\n>b\nACéT", "'b'.*line 4.*é"),
        (">\nACGT\n>b\nACGT", "number 1 has no name"),
        ("4 14\n" + lines("{0} {1}\n"), "3 sequences, but its header states 4"),
        (nexus(lines("{0} {1}\n"), count=4), "3 sequences, but its header states 4"),
        (nexus(lines("{0} MKLEFPQILVEEFL\n"), datatype="protein"), "'Homo_sap'.*protein"),
        ("#NEXUS\nbegin trees; tree t = (a,b,c); end;", "needs one alignment"),
    ],
)
def test_other_faults(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_size_limit(read, layout, monkeypatch):
    monkeypatch.setattr(limits, "ALIGNMENT_CELLS", limits.ALIGNMENT_CELLS._replace(most=40))
    with pytest.raises(LimitError, match="42 alignment cells"):
        read(LAYOUTS[layout](ROWS))


@pytest.mark.parametrize("name", ["out.fasta", "out.fa.gz"])
def test_written_alignments_read_back(tmp_path, name):
    alignment = Alignment.from_sequences({"it's $a (1)": A, "=é_b": C})
    write_alignment(alignment, tmp_path / name)
    assert read_alignment(tmp_path / name) == alignment


def test_patterns_frequencies_and_dropping_sites():
    alignment = Alignment.from_sequences({"a": "AAC-N", "b": "AACGG", "c": "AATGG", "d": "AATRR"})
    patterns = alignment.patterns
    assert patterns.weights[patterns.of_site].tolist() == [2, 2, 1, 2, 2]
    assert alignment.informative().tolist() == [False, False, True, False, False]
    assert alignment.frequencies() * 16 == pytest.approx([8, 2, 4, 2])
    assert alignment.without([1, 5]).sequences()["d"] == "ATR"
    with pytest.raises(InputError, match="no site 0"):
        alignment.without([0])
