import pytest
from terminal import Terminal


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return Terminal(capsys)
