"""An error about a part of an argument names the caller's row."""

import pytest

from nearwood._base.inputs import BadRowError
from nearwood._base.row_errors import renumbered


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rows": 10}, "x: row 12 is bad"),
        ({"rows": [5, 6, 9].__getitem__, "name": "points"}, "points: row 9 is bad"),
        ({"rows": 10, "only": "x"}, "x: row 12 is bad"),
        ({"rows": 10, "only": "values"}, "x: row 2 is bad"),
    ],
)
def test_renumbering(options, message):
    with pytest.raises(BadRowError, match=message), renumbered(**options):
        raise BadRowError("x", 2, "is bad")
