"""Tables of text. `layout` finds the table in a file, and `splitting` parts it into cells."""

from .clouds import Pts, Xyz
from .delimited import Delimited, Piped

__all__ = ["Delimited", "Piped", "Pts", "Xyz"]
