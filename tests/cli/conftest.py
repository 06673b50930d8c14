import pytest
from terminal import Terminal

from nearwood.cli import batches
from nearwood.cli.tables import table
from nearwood.joining import search


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return Terminal(capsys)


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(table, "_PIECE_CELLS", 4 * 37)
    monkeypatch.setattr(batches, "USUAL_ROWS", 50)
    monkeypatch.setattr(search, "_MATCHES_A_RUN", 20)
