"""Read alignments through DendroPy, and write them as FASTA."""

import gzip
import re
import string
from collections import Counter
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from simstudy.core import limits
from simstudy.core.errors import InputError
from simstudy.core.files import PathLike, read_text, replacing
from simstudy.sites.alignment import IUPAC, STATE_SETS, SYMBOLS, Alignment, check_symbols
from simstudy.trees.files import NEXUS_START

PHYLIP_HEADER = re.compile(r"(\d+)[ \t]+(\d+)[ \t]*[a-zA-Z]?[ \t]*\n")
NEXUS_COMMENT = re.compile(r"\[[^\[\]]*\]")
NEXUS_DATATYPE = re.compile(r"\bdatatype\s*=\s*[dr]na\b", re.IGNORECASE)
FIRST_WORD = re.compile(r"^[ \t]*(?:'([^'\n]*)'|(\S+))", re.MULTILINE)
# The longest name or message to quote, since a misread file makes names out of sequences.
QUOTED = 200


class Reading(NamedTuple):
    """The sequences that DendroPy read, and the fault that stopped it, if any."""

    sequences: dict[str, str]
    fault: str | None

    def sound(self, sites: int) -> list[str]:
        """The names of the sequences that have this many valid symbols."""
        rows = self.sequences.items()
        return [name for name, row in rows if len(row) == sites and SYMBOLS.issuperset(row)]


def as_alignment(alignment: Alignment | PathLike) -> Alignment:
    return alignment if isinstance(alignment, Alignment) else read_alignment(alignment)


def read_alignment(path: PathLike) -> Alignment:
    """Read aligned DNA or RNA from a FASTA, PHYLIP or NEXUS file, plain or gzipped.

    The content tells the format, and whether PHYLIP is strict, relaxed or interleaved. Names are
    kept as typed; in FASTA the name is the whole line after `>`.
    """
    text, source = re.sub(r"\r\n?", "\n", read_text(path)), str(path)
    if text.lstrip().startswith(">"):
        sequences = _read_fasta(text, source)
    elif header := PHYLIP_HEADER.match(text.lstrip()):
        sequences = _read_phylip(text.lstrip()[header.end() :], source, *map(int, header.groups()))
    elif NEXUS_START.match(text):
        sequences = _read_nexus(text, source)
    else:
        raise InputError(
            f"{source} is not an alignment: FASTA begins with '>', PHYLIP with the numbers of "
            f"sequences and sites, and NEXUS with '#NEXUS'. It begins with {text.strip()[:30]!r}."
        )
    return Alignment.from_sequences(sequences, source)


def write_alignment(alignment: Alignment, path: PathLike) -> None:
    """Write FASTA, gzipped if the name ends in .gz."""
    content = alignment.to_fasta().encode()
    with replacing(path) as temporary:
        zipped = Path(path).suffix.lower() == ".gz"
        temporary.write_bytes(gzip.compress(content, 4) if zipped else content)


def _read_fasta(text: str, source: str) -> dict[str, str]:
    cells = sum(len(line) for line in text.split("\n") if not line.startswith(">"))
    limits.ALIGNMENT_CELLS.check(cells, f"{source} holds")
    reading = _parse(text, "fasta", default_state_alphabet=_any_symbol())
    if reading.fault:
        raise InputError(f"{source}{_place(reading)}: {reading.fault}.")
    return reading.sequences


def _read_phylip(body: str, source: str, count: int, sites: int) -> dict[str, str]:
    """The file does not name its layout, so take the first under which it matches its header."""
    limits.ALIGNMENT_CELLS.check(max(count * sites, len(body) // 4), f"{source} holds about")
    readings = []
    for strict, interleaved in product((False, True), repeat=2):
        layout = {"strict": strict, "interleaved": interleaved}
        text = f"{count} {sites}\n{body}"
        readings.append(_parse(text, "phylip", default_state_alphabet=_any_symbol(), **layout))
        if not readings[-1].fault and len(readings[-1].sound(sites)) == count:
            return readings[-1].sequences
    likeliest = max(readings, key=lambda reading: (len(reading.sound(sites)), not reading.fault))
    _explain(likeliest, body, source, count, sites)


def _read_nexus(text: str, source: str) -> dict[str, str]:
    bare = NEXUS_COMMENT.sub("", text)
    counts, lengths = (re.findall(rf"(?i)\b{word}\s*=\s*(\d+)", bare) for word in ("ntax", "nchar"))
    if len(lengths) != 1 or not counts:
        raise InputError(
            f"{source} needs one alignment, with its NTAX and NCHAR, but declares {len(lengths)}."
        )
    count, sites = int(counts[-1]), int(lengths[0])
    limits.ALIGNMENT_CELLS.check(count * sites, f"{source} holds")
    # DendroPy's NUCLEOTIDE takes both T and U, whichever the file declares.
    either = NEXUS_DATATYPE.sub("datatype=nucleotide", text)
    reading = _parse(either, "nexus", preserve_underscores=True, case_sensitive_taxon_labels=True)
    if reading.fault or len(reading.sound(sites)) != count:
        _explain(reading, bare, source, count, sites)
    return reading.sequences


def _explain(reading: Reading, text: str, source: str, count: int, sites: int) -> NoReturn:
    """Name the first sequence at fault in a file that does not match its header."""
    starts = Counter(quoted or word for quoted, word in FIRST_WORD.findall(text))
    starts |= Counter(line[:10].strip() for line in text.split("\n"))
    # In interleaved NEXUS every name starts several lines, and a repeated name starts more.
    lines = {name: starts[name] for name in reading.sequences if starts[name]}
    usual = min(lines.values()) if len(lines) > 1 else 1
    for name in lines:
        # Ten nucleotides that start several lines are sequence, mistaken for a name.
        if lines[name] > usual and not (len(name) >= 10 and SYMBOLS.issuperset(name)):
            raise InputError(f"{source}: the sequence name {name!r} is repeated.")
    for name, row in reading.sequences.items():
        subject = f"{source}: sequence {name[:QUOTED]!r}"
        if row and len(row) != sites:
            check_symbols(row[: sites // 2], subject)
            raise InputError(f"{subject} does not have the {sites:,} sites that the header states.")
        check_symbols(row, subject)
    if reading.fault:
        raise InputError(f"{source}{_place(reading)}: {reading.fault}.")
    found = len(reading.sound(sites))
    raise InputError(f"{source} holds {found:,} sequences, but its header states {count:,}.")


def _place(reading: Reading) -> str:
    names = list(reading.sequences)
    return f", in or after sequence {names[-1][:QUOTED]!r}" if names else ""


@cache
def _any_symbol() -> Any:
    """DendroPy lets every symbol pass, so that our own check can name the sequence and site."""
    import dendropy

    symbols = string.ascii_letters + string.digits + string.punctuation
    return dendropy.StateAlphabet(fundamental_states=symbols, case_sensitive=True)


def _parse(text: str, schema: str, **options: Any) -> Reading:
    import dendropy

    data, fault = dendropy.DataSet(), None
    taxa = dendropy.TaxonNamespace(is_case_sensitive=True)
    try:
        data.read(data=text, schema=schema, taxon_namespace=taxa, exclude_trees=True, **options)
    except Exception as error:  # DendroPy reports bad files through many types, TypeError included.
        line = f"line {error.line_num}: " if getattr(error, "line_num", None) else ""  # type: ignore[attr-defined]
        fault = line + str(getattr(error, "message", None) or error)[:QUOTED]
    rows = {
        taxon.label: "".join([state.symbol or _symbol_of(state) for state in row.values()])
        for matrix in data.char_matrices
        for taxon, row in matrix.items()
    }
    return Reading(rows, fault)


def _symbol_of(state: Any) -> str:
    """The IUPAC code for states that NEXUS lists in brackets, such as (AG)."""
    return IUPAC[sum({STATE_SETS[ord(symbol)] for symbol in state.fundamental_symbols}) & 15]
