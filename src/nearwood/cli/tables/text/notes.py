"""Telling notes below a table from last rows that lack their numbers, or were cut short."""

import itertools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ... import cells

MOST_LINES, _MOST_BYTES = 200, 2**16
_PLAIN_NOTE = re.compile(
    r"[©\x1a]|copyright\b|\(?\d+ (rows?|records?)\b|"
    r"(sources?|notes?|quellen?|hinweise?|anmerkung(en)?|fuente|fonte|notas?|bron) ?:",
    re.IGNORECASE,
)
_LIKELY_NOTE = re.compile(r"[*†]|\D+:(\s|$)")
_WORD = re.compile(r"[^\W\d_]{2}")


def last_lines(block: bytes) -> list[bytes]:
    """The whole lines at a block's end, as many as notes could fill."""
    lines = block[-_MOST_BYTES:].splitlines(keepends=True)
    return lines[len(block) > _MOST_BYTES :][-MOST_LINES:]


class Finder(NamedTuple):
    """For a table whose rows have `width` cells, with numbers in the `numeric` ones."""

    split: Callable[[bytes], list[str]]
    width: int
    numeric: Sequence[int]

    def is_row(self, line: bytes) -> bool:
        found = self.split(line)
        numbers = (cells.is_like_coordinates(found[at]) for at in self.numeric if at < len(found))
        return sum(numbers) >= (1 if len(found) == self.width else 2)

    def among(self, last: list[bytes]) -> tuple[str, bytes]:
        """The first note in a file's `last` lines, and all that follows the table's last row."""
        below = list(itertools.takewhile(lambda line: not self.is_row(line), last[::-1]))[::-1]
        above = last[: len(last) - len(below)]
        is_double_spaced, start = len(above) > 1 and not above[-2].strip(), 0
        for at, line in enumerate(below):
            if not "".join(found := self.split(line)).strip():
                continue
            is_in_cell = b"".join(below[at:]).count(b'"') % 2  # whose closing quote is among them
            if not is_in_cell and self._begins_notes(found, at > start and not is_double_spaced):
                return " ".join(found).strip(), b"".join(below[start:])
            start = at + 1
        return "", b""

    def _begins_notes(self, found: list[str], is_set_apart: bool) -> bool:
        text, first = " ".join(found).strip(), found[0].strip()
        if first.lower() in cells.MISSING_WORDS:
            return False
        is_plain = bool(_PLAIN_NOTE.match(text))
        words = len(text.split()) if _WORD.search(first) else 0
        is_likely = bool(_LIKELY_NOTE.match(text)) or (words > 1 and 0 in self.numeric)
        if len(found) != self.width:
            return is_plain or is_likely or (is_set_apart and words > 1)
        # A spreadsheet fills up a note with empty cells, which makes it look like a row.
        return text == first and (is_plain or (is_set_apart and (is_likely or words > 2)))
