import pytest

from nearwood._kernels.search import traverse


@pytest.fixture
def work(monkeypatch):
    """The blocks and fans that each call of the search kernel measured: cost, without a clock."""
    done, search = [], traverse.search

    def record(*arguments):
        turn, measured = search(*arguments)
        done.append(measured)
        return turn, measured

    record.addresses = {}  # so that small calls find no kernel of their own, and are counted too
    monkeypatch.setattr(traverse, "search", record)
    return done
