"""How the command behaves towards files, pipes, terminals and spreadsheets."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from terminal import write

import nearwood
from nearwood.cli import progress

PROGRAM = [sys.executable, "-m", "nearwood"]
COMMANDS = ["query", "classify", "cluster", "shape", "thin", "build", "info", "explain", "warmup"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and pipes")


@pytest.fixture
def cli(cli):
    write("t.csv", "x,y,kind\n0,0,a\n3,4,b\n")
    return cli


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(cli, command):
    assert f"Example: nearwood {command}" in cli.run(f"{command} --help")


def test_version(cli):
    assert cli.run("--version").strip() == nearwood.__version__


def test_help_waits_for_no_heavy_import():
    code = "import sys, nearwood.cli as c; c.main(['--help']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], encoding="utf-8").split()
    assert {"numpy", "numba", "pyarrow"}.isdisjoint(loaded) and "cyclopts" in loaded


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("qery t.csv", "query"),
        ("query t.csv", "--radius"),
        ("query t.csv t.csv -k 2 --one-to-one", "without -k"),
        ("query t.csv --one-to-one", "needs QUERIES"),
        ("query t.csv -k 1 --same chain", 'no column "chain"'),
        ("query t.csv -k 1 --before kind", "row 0 (from 0) has 'a' for --before kind"),
        ("cluster t.csv", "--radius"),
        ("cluster t.csv --radius 1 --min-points 0", "--min-points"),
        ("cluster t.csv --radius 1 --plot a.gif", ".png"),
        ("shape t.csv", "-k K"),
        ("shape t.csv -k 3 --metric manhattan", "Euclidean"),
        ("shape t.csv -k 3 --columns x", "two or three"),
        ("shape t.csv -k 3 --toward 1,2,3", "--toward must have a number for each of x, y"),
        ("thin t.csv", "either"),
        ("thin t.csv --spacing 1 --count 1", "either"),
        ("thin t.csv --spacing wide", "--spacing must be a distance"),
        ("query t.csv -k 0", "-k"),
        ("query t.csv --radius -1", "--radius"),
        ("query t.csv --radius 5km", "unit"),
        ("query t.csv -k 1 --workers 0", "--workers"),
        ("query t.csv -k 1 --metric hamming", "euclidean"),
        ("query t.csv -k 1 --metric cosine", "t.csv: row 0 "),
        ("query t.csv -k 1 --metric geographic --scale", "--scale"),
        ("query t.csv -k 1 --columns x,x", "once"),
        ("query t.csv -k 1 --keep name", "x, y, kind"),
        ("query absent.csv -k 1", "absent.csv: No such file"),
        ("query . -k 1", "folder"),
        ("query t.csv -k 1 -o out.docx", ".parquet"),
        ("query t.csv -k 1 -o absent/out.csv", "no folder"),
        ("classify t.csv", "--label"),
        ("classify t.csv --label x --columns x,y", "both"),
        ("classify t.csv t.csv --label kind --plot a.png", "without QUERIES"),
        ("build t.csv", "-o"),
        ("build t.csv -o u.csv", "u.tree"),
        ("info t.csv", "is a table"),
        ("explain t.csv --point 1", "x, y"),
        ("explain t.csv --point 1,1 --label-all", "add -o"),
        ("explain t.csv --point a,b", "--point"),
        ("explain t.csv --point 1,1 --metric geographic", "--metric euclidean"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing(cli, line, cause):
    assert cause in cli.refusal(line)
    assert os.listdir() == ["t.csv"]


def test_an_unknown_kind_of_file(cli):
    write("t.docx", "PK and so on")
    for files in ("t.docx", "t.csv t.docx"):
        assert all(end in cli.refusal(f"query {files} -k 1") for end in (".csv", ".xlsx", ".pcd"))


def test_output_never_replaces_an_input(cli):
    write("q.csv", "x,y\n1,1\n")
    os.link("q.csv", "alias.csv")
    for line in (
        "query t.csv -k 1 -o ./t.csv",
        "query t.csv q.csv -k 1 -o alias.csv",
        "classify t.csv q.csv --label kind -o q.csv",
        "build t.csv -o t.csv",
    ):
        assert "is an input" in cli.refusal(line)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_late_mistake_keeps_the_old_output(cli, small_pieces, name):
    write("q.csv", "x,y\n" + "1,1\n" * 50 + "1,oops\n")
    write(name, "old")
    assert "row 50 " in cli.refusal(f"query t.csv q.csv -k 1 -o {name}")
    assert Path(name).read_text() == "old" and len(os.listdir()) == 3


def test_formulas_stay_text_and_numbers_stay_numbers(cli):
    risky = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx"]
    harmless = ["-1.5", "-1e-3", "+49", "-0,5", "-", "a=b"]
    write("q.csv", "x,y,=name\n" + "".join(f'-1,0,"{cell}"\n' for cell in risky + harmless))
    found = cli.rows("classify t.csv q.csv --label kind")
    assert [row["'=name"] for row in found] == ["'" + cell for cell in risky] + harmless
    assert found[0]["x"] == "-1"


def test_tsv_output(cli):
    cli.run("query t.csv -k 1 --keep kind -o out.tsv")
    assert Path("out.tsv").read_text().splitlines()[1] == "0\t1\t1\t5\tb"


def test_a_terminal_is_sent_no_control_characters(cli, monkeypatch):
    write("t.csv", "x,y,k\x1b[2J\n0,0,\x1b[31ma\n3,4,b\n")
    label = "'k\x1b[2J'"
    monkeypatch.setattr(sys.stdout.buffer, "isatty", lambda: True)
    shown = [
        cli.refusal("query t.csv -k 1 --keep absent"),
        cli.run(f"query t.csv -k 1 --keep {label}"),
        cli.run(f"classify t.csv --label {label}"),
        cli.run(f"explain t.csv --point 1,1 --label {label}"),
        cli.run(f"build t.csv --label {label} -o t.tree") + cli.run("info t.tree"),
    ]
    assert all("[" in text and "\x1b" not in text for text in shown)


@pytest.mark.parametrize(
    ("module", "line", "extra"),
    [
        ("cyclopts", "--help", "cli"),
        ("pyarrow", "query t.csv -k 1", "cli"),
        ("matplotlib", "classify t.csv --label kind --plot a.png", "plot"),
    ],
)
def test_a_missing_extra_is_named(cli, module, line, extra):
    code = f"import sys, nearwood.cli as c; sys.modules['{module}'] = None; sys.exit(c.main())"
    done = subprocess.run([sys.executable, "-c", code, *line.split()], capture_output=True)
    [message] = done.stderr.decode().splitlines()
    assert done.returncode == 1 and f'pip install ".[{extra}]"' in message


def test_a_small_table_loads_no_other_format_s_library(cli):
    code = "import sys, nearwood.cli as c; c.main(); print(*filter(sys.modules.get, sys.modules))"
    line = [sys.executable, "-c", code, "query", "t.csv", "-k", "1", "-o", "out.csv"]
    loaded = subprocess.check_output(line, encoding="utf-8").split()
    assert {"pandas", "laspy", "pyproj", "shapely", "rich", "pyarrow.parquet"}.isdisjoint(loaded)
    assert "pyarrow" in loaded


def test_a_wrong_name_is_refused_before_numba_loads(cli):
    code = "import sys, nearwood.cli as c; print(c.main(), 'numba' in sys.modules)"
    line = [sys.executable, "-c", code, "query", "t.csv", "-k", "1", "--same", "absent"]
    assert subprocess.check_output(line).split() == [b"1", b"False"]


def test_redirected_output_is_utf8_whatever_the_code_page(cli):
    write("t.csv", "x,y,kind\n0,0,東\n3,4,b\n")
    line = [*PROGRAM, "explain", "t.csv", "--point", "1,1", "--label", "kind"]
    shown = subprocess.check_output(line, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "東" in shown.decode()


@posix_only
def test_a_closed_pipe_ends_quietly(cli, rng):
    np.save("many.npy", rng.random((20_000, 2)))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*PROGRAM, "query", "many.npy", "-k", "5"], **pipes) as process:
        assert process.stdout.readline() == b"query,rank,index,distance\n"
        process.stdout.close()
        remarks = process.stderr.read().lower()
    assert process.returncode == 0 and b"error" not in remarks and b"pipe" not in remarks


@posix_only
@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_no_file(cli, rng, sign):
    np.save("many.npy", rng.random((20_000, 2)))
    with subprocess.Popen(
        [*PROGRAM, "query", "many.npy", "--radius", "2", "-o", "out.csv"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # CI may ignore it
    ) as process:
        while process.poll() is None and not any(p.stat().st_size for p in Path().glob(".part*")):
            time.sleep(0.01)
        process.send_signal(sign)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 128 + sign and sorted(os.listdir()) == ["many.npy", "t.csv"]


def test_reading_ahead_changes_nothing(cli, small_pieces, monkeypatch):
    write("q.csv", "x,y\n" + "".join(f"{row},1\n" for row in range(200)))
    write("bad.csv", Path("q.csv").read_text() + "1,oops\n")
    results = set()
    for cores in (1, 2):
        monkeypatch.setattr("pyarrow.cpu_count", lambda cores=cores: cores)
        results.add(cli.run("query t.csv q.csv -k 1"))
        assert "row 200 " in cli.refusal("query t.csv bad.csv -k 1 -o out.csv")
    assert len(results) == 1


def test_long_work_shows_a_bar_on_a_terminal_only(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    monkeypatch.setenv("TERM", "xterm")
    for is_terminal in (False, True):
        monkeypatch.setattr(sys.stderr, "isatty", lambda answer=is_terminal: answer)
        with progress.bar("Reading [b].csv", 10) as advance:
            advance(5)
            time.sleep(0.2)
        assert ("Reading [b].csv" in capsys.readouterr().err) == is_terminal


def test_after_warmup_nothing_compiles(cli):
    cli.run("warmup --metric euclidean")
    write("gaps.csv", "x,y,z,kind\n0,0,0,a\n,,,\n3,4,5,b\n1,1,1,a\n")
    lines = [
        "build gaps.csv --label kind -o t.tree",
        "info t.tree",
        "query t.tree gaps.csv -k 1",
        "query gaps.csv -k 2",
        "query t.tree --radius 9",
        "query gaps.csv gaps.csv -k 2 --radius 9 --same kind",
        "query gaps.csv --radius 9 --different kind --before x",
        "query gaps.csv gaps.csv --one-to-one",
        "cluster gaps.csv --radius 2 --min-points 2",
        "shape gaps.csv -k 3",
        "shape t.tree --radius 9",
        "thin gaps.csv --spacing 2",
        "thin gaps.csv --count 2",
        "classify t.tree",
        "classify gaps.csv gaps.csv --label kind --scale",
        "explain gaps.csv --point 1,2,3",
    ]
    code = (
        "import nearwood.cli as c, numba.core.event as e\n"
        "with e.install_recorder('numba:compile') as compilations:\n"
        f"    assert not any(c.main(line.split()) for line in {lines})\n"
        "assert not compilations.buffer"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_info_shows_only_what_the_tree_has(cli):
    cli.run("build t.csv -o t.tree")
    facts = cli.run("info t.tree")
    assert "metric" in facts and "period" not in facts and "means" not in facts


def test_a_saved_tree_keeps_its_coordinate_system(cli):
    cli.run("build t.csv --crs EPSG:25832 -o t.tree")
    assert cli.run("query t.tree -k 1 --crs EPSG:25832") == cli.run("query t.csv -k 1")
    assert "drop --crs" in cli.refusal("query t.tree -k 1 --crs EPSG:2263")


def test_help_fills_its_lines(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    assert "For RA and Dec: 0.5deg" in cli.run("query --help")
