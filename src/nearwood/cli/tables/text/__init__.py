"""Tables of text.

`layout` finds where the table begins, `splitting` parts it into cells, and `decimals` finds their
decimal marks. `notes`, `padding` and `totals` find what lies below the table.
"""

from .clouds import Pts, Xyz
from .delimited import Delimited, Piped

__all__ = ["Delimited", "Piped", "Pts", "Xyz"]
