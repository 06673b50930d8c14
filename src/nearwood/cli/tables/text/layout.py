"""Finding the table in the first lines of a text file: its delimiter, its header, its first row.

Each delimiter and width is tried, and the reading that looks most like a table wins. A row of
numbers is never passed over: where nothing else is plain, the table begins on the first line.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ... import cells
from ...header import axis_of, key
from ...options import Dialect
from .splitting import SPACES, Syntax

_DELIMITERS = ("\t", ";", "|", ",", SPACES)
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;]*\s*', re.IGNORECASE)
_COMMENT = re.compile(r"\s*(//|#)\s*")
_UNIT = re.compile(
    r"\[.*\]|\(.*\)|[-=_]+|[%°$€£]|°[cfenw]|units?|count|n|no\.?|pcs|[kcmµun]?[mgsl]([23²³]|/[sh])?|"
    r"ft|feet|mi|in|h|min|d|yr|t|k|deg(rees?)?(_\w+)?|rad|mas|arc(sec|min)|mag|[km]?pc|px|"
    r"met(re|er)s?|eur|usd|gbp"
)
_ROW_LABELS = ("id", "name", "label")
_LAST_ROWS = 7
_JUDGED_CELLS = 64  # of a row


@dataclass(frozen=True)
class Layout:
    """`names` is set if a row is clearly the header. Otherwise `first` has the first row."""

    syntax: Syntax
    width: int
    start: int  # lines above the header, or else above the first row
    end: int  # lines up to the end of that, and of any units below a header
    names: list[str] | None = None
    first: Sequence[str] = ()
    numeric: Sequence[int] = ()
    has_title: bool = False
    has_units: bool = False
    has_row_names: bool = False

    def may_lack_last_name(self, is_quoted: bool) -> bool:
        """Whether the header, which is one name short, fits the first cells as well as the last.

        As a rule R quotes both its header and the names of its rows.
        """
        given, numeric = (self.names or [])[1:], set(self.numeric)
        axes = {at for at, name in enumerate(given) if axis_of(name) is not None}
        if not self.has_row_names or 0 in axes or not axes <= numeric:
            return False
        is_label = key(given[0]) in _ROW_LABELS and 1 in numeric
        return is_label and 0 not in numeric if is_quoted else is_label or bool(axes)


class _Row(NamedTuple):
    start: int
    end: int
    cells: list[str]
    numbers: set[int]  # the places of its numbers
    words: set[int]  # and those of its other cells that are not missing
    is_quoted: bool  # its first cell


def find(lines: Sequence[str], dialect: Dialect) -> Layout | None:
    """None if the lines hold nothing."""
    top, given = dialect.skip or 0, dialect.separator
    if top < len(lines) and (hint := _EXCEL_HINT.fullmatch(lines[top])):
        top, given = top + 1, given or hint[1]
    text = "".join(lines[top:])
    readings: list[tuple[tuple[float, ...], Layout]] = []
    plain: list[Layout] = []
    signs = dict.fromkeys([*_DELIMITERS, dialect.hints.separator or ","])
    for delimiter in given or [sign for sign in signs if sign in text or sign == ","]:
        syntax = Syntax(delimiter, dialect.quotes, _is_padded(lines[top:], delimiter))
        if not (rows := list(_rows(lines, top, syntax))):
            continue
        plain.append(_from_the_top(rows, syntax))
        last = [row for row in rows if _may_be_point(row)][-_LAST_ROWS:]
        for width in dict.fromkeys(len(row.cells) for row in last):
            layout = _read(rows, syntax, width, dialect)
            readings.append((_merit(rows, layout), layout))
    if readings:
        return max(readings, key=lambda reading: reading[0])[1]
    # Without numbers there is little to go by. Spaces may well be part of a name.
    parted = [own for own in plain if own.syntax.delimiter != SPACES or given]
    return max(parted, key=lambda layout: layout.width, default=None)


def _is_padded(lines: Sequence[str], delimiter: str) -> bool:
    """Whether a space follows the delimiter wherever a quote does not."""
    text, sign = "".join(lines), re.escape(delimiter)
    if re.search(f'{sign} +"[^"\n]*"', text):
        return True
    bare = re.sub('"[^"]*"', '"', text)
    return f"{delimiter} " in bare and not re.search(f'{sign}[^ "\r\n]', bare)


def _rows(lines: Sequence[str], top: int, syntax: Syntax) -> Iterator[_Row]:
    """A cell goes on to the next line only if that closes it: a stray quote must hide nothing."""
    start = top
    while start < len(lines):
        end = start + 1
        if syntax.quotes is not False and lines[start].count('"') % 2:
            closing = (at for at in range(end, len(lines)) if lines[at].count('"') % 2)
            end = next(closing, start) + 1
        found, *more = syntax.records(lines[start:end], strict=False)
        if more or (end == start + 1 and found and found[-1].endswith(("\n", "\r"))):
            end, found = start + 1, next(syntax.records([lines[start]], strict=False))
            if found and found[-1].endswith(("\n", "\r")):
                found = next(replace(syntax, quotes=False).records([lines[start]]))
        if lines[start].strip() or len(found) > 1:
            filled = [at for at, cell in enumerate(found) if not _is_missing(cell)]
            judged = filled[:_JUDGED_CELLS] + filled[-_JUDGED_CELLS:]
            numbers = {at for at in judged if cells.is_like_coordinates(found[at])}
            yield _Row(
                start, end, found, numbers, set(judged) - numbers, lines[start].startswith('"')
            )
        start = end


def _from_the_top(rows: list[_Row], syntax: Syntax, numeric: Sequence[int] = ()) -> Layout:
    first = rows[0]
    numeric = [at for at in numeric if at < len(first.cells)]
    return Layout(syntax, len(first.cells), first.start, first.end, None, first.cells, numeric)


def _read(rows: list[_Row], syntax: Syntax, width: int, dialect: Dialect) -> Layout:
    """The table whose rows have `width` cells."""
    body = [row for row in rows if len(row.cells) == width and row.numbers]
    later = body[len(body) // 3 :]
    numeric = {
        at
        for at in set().union(*(row.numbers for row in later))
        if sum((at in row.numbers) - (at in row.words) for row in later) > 0
    }
    enough = max(min(2, len(numeric)), 1)
    whole = (row for row in body if len(row.numbers & numeric) >= enough)
    first = next((row for row in whole if row.words.isdisjoint(numeric)), body[-1])
    above = [row for row in rows if row.start < first.start]
    columns = sorted(numeric)

    headers: list[tuple[tuple[bool, int], _Row, list[str], bool]] = []
    for row in [] if dialect.header is False else above if dialect.skip is None else above[:1]:
        names, shift = _names(row, syntax, width, [own for own in body if own.start > row.start])
        words = {at for at, name in enumerate(names) if _is_word(name)}
        if len(words & numeric) >= enough and not (headers and _is_units(row, numeric)):
            merit = (_names_coordinates(names), len({names[at] for at in words}))
            headers.append((merit, row, names, shift))
    if headers:
        _, row, names, shift = max(headers, key=lambda header: header[0])
        below = rows[rows.index(row) + 1]
        has_units = below.start < first.start and _is_units(below, numeric)
        # CloudCompare may put the number of points below its header.
        has_count = row.cells[0].startswith("//") and len(below.cells) == len(below.numbers) == 1
        end = below.end if has_units or (has_count and width > 1) else row.end
        has_title = row is not rows[0]
        return Layout(
            syntax, width, row.start, end, names, (), columns, has_title, has_units, shift
        )

    at = next(at for at, row in enumerate(rows) if len(row.cells) == width)
    if dialect.skip is not None or not all(map(_is_title, rows[:at])):
        at = 0
    return replace(_from_the_top(rows[at:], syntax, columns), has_title=at > 0)


def _names(row: _Row, syntax: Syntax, width: int, body: list[_Row]) -> tuple[list[str], bool]:
    """The row as `width` names, or none, and whether a first column of row names is implied."""
    names = [cell.strip() for cell in row.cells]
    if comment := _COMMENT.match(names[0]):
        rest = names[0][comment.end() :]
        if syntax.delimiter == SPACES:
            names = [rest, *names[1:]] if rest else names[1:]
        elif comment[1] == "//" or axis_of(rest) is not None:
            names[0] = rest
    if len(names) >= width:
        return ([] if any(names[width:]) else names[:width]), False
    if len(names) == width - 1 > 1:
        if not any(own.cells[-1].strip() for own in body):
            return [*names, ""], False
        # R's write.table begins each row with its name, which is by default its number.
        labels = [own.cells[0] for own in body]
        is_counting = labels == [str(number + 1) for number in range(len(labels))]
        if syntax.delimiter != "," and all(map(str.isdecimal, labels)):  # or a decimal comma
            is_counting = labels == sorted(labels, key=int)
        are_words = all(0 in own.words or own.is_quoted for own in body)
        if len(set(labels)) == len(labels) and (are_words or is_counting):
            return ["", *names], True
    return [], False


def _merit(rows: list[_Row], layout: Layout) -> tuple[float, ...]:
    """How much a reading looks like a table, with the weightiest sign first."""
    below = [row for row in rows if row.start >= (layout.end if layout.names else layout.start)]
    fitting = [row for row in below if len(row.cells) == layout.width]
    numbers = sum(len(row.numbers) for row in fitting)
    return (
        layout.width > 1 or layout.names is not None,
        _names_coordinates(layout.names or ()),
        layout.names is not None and 2 * len(fitting) > len(below),
        len(fitting) == len(below),
        len(fitting),
        layout.syntax.delimiter in "\t;|",  # these are seldom part of a cell
        numbers / max(numbers + sum(len(row.words) for row in fitting), 1),
    )


def _may_be_point(row: _Row) -> bool:
    return bool(row.numbers) and (len(row.cells) > 1 or not cells.is_like_number(row.cells[0]))


def _is_title(row: _Row) -> bool:
    """Whether a row that has another width than the table can be passed over."""
    is_data = len(row.numbers) > max(len(row.words), 1)
    return not is_data and not _names_coordinates(row.cells)


def _is_units(row: _Row, numeric: set[int]) -> bool:
    found = [row.cells[at].strip().lower() for at in row.words & numeric]
    are_units = all(_UNIT.fullmatch(cell) for cell in found)
    # Dashes alone may be missing numbers, unless the row lacks its text too.
    is_bare = row.words <= numeric and len(row.cells) > len(numeric)
    return are_units and not row.numbers and bool(set(found) - (set() if is_bare else {"-"}))


def _names_coordinates(names: Sequence[str]) -> bool:
    return {0, 1} <= {axis_of(name) for name in names[:_JUDGED_CELLS]}


def _is_missing(cell: str) -> bool:
    return cell.strip().lower() in cells.MISSING_WORDS


def _is_word(cell: str) -> bool:
    return not (_is_missing(cell) or cells.is_like_number(cell))
