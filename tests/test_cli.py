import csv
import io
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import shrinkpath
from shrinkpath.cli import app

CREDIT = Path(__file__).parents[1] / "examples" / "credit.csv"


def run(command):
    return CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(CREDIT, "credit.csv")
    shutil.copy(Path(__file__).parent / "tables" / "model-version-1.json", "old.json")


def test_fit_shows_one_screen():
    result = run("fit credit.csv --target Balance")
    lines = result.stdout.splitlines()
    assert result.exit_code == 0
    assert len(lines) <= 30
    assert max(map(len, lines)) <= 80
    for text in ("typically off by", "Student = Yes", 'Left out "ID"', "Laplace"):
        assert text in " ".join(result.stdout.split())


def test_json_agrees_with_the_library_and_the_saved_command_reproduces_it():
    result = run("fit credit.csv --target balance --ignore Age --l1-ratio 1 --json --model m.json")
    found = json.loads(result.stdout)
    model = shrinkpath.fit("credit.csv", "Balance", ignore="Age", l1_ratio=1)
    assert (found["rows"], found["loss"], found["l1_ratio"]) == (400, "squared", 1)
    assert (found["alpha"], found["target_scale"]) == (model.alpha, model.target_scale)
    assert list(found["error"]) == ["metric", "value", "lower", "upper", "baseline"]
    assert [(c["term"], c["estimate"], c["lower"], c["upper"]) for c in found["coefficients"]] == [
        (c.term, c.estimate, c.lower, c.upper) for c in model.coefficients
    ]
    assert '"ID"' in result.stderr
    saved = shrinkpath.load("m.json")
    command = saved.options.command(saved.source).removeprefix("shrinkpath")
    assert run(command + " --json").stdout == result.stdout


def test_predict_writes_a_row_for_each_row():
    result = run("predict old.json credit.csv --level 0.8")
    found = pd.read_csv(io.StringIO(result.stdout))
    pd.testing.assert_frame_equal(
        found, shrinkpath.load("old.json").predict(pd.read_csv(CREDIT), 0.8)
    )
    assert run("predict old.json credit.csv --level 0.8 --out out.csv").stdout == ""
    assert Path("out.csv").read_text() == result.stdout


def test_users_text_stays_text():
    x = np.random.default_rng(0).normal(size=90)
    labels = np.array(["=1+1", "@SUM(A1)", "-1", "\x1b[31mred"])[np.digitize(x, [-1, 0, 1])]
    pd.DataFrame({"[bold]x:smile:\x1b[2J": x.round(), "y": labels}).to_csv("t.csv", index=False)
    screen = run("fit t.csv --target y --model m.json --l1-ratio 0").output
    assert "[bold]x:smile:\\x1b[2J" in screen
    assert "\x1b" not in screen
    header, *rows = csv.reader(io.StringIO(run("predict m.json t.csv").stdout))
    assert {row[0] for row in rows} <= {"'=1+1", "'@SUM(A1)", "-1", "\\x1b[31mred"}
    assert "p_\\x1b[31mred" in header


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv --target y", "absent.csv: No such file"),
        ("fit . --target y", "Check the path"),
        ("fit credit.csv --target Balanse", 'Is it "Balance"'),
        ("fit credit.csv --target Balance --loss cubic", "loss 'cubic'"),
        ("fit credit.csv --target Balance --encoding klingon", "Unknown encoding"),
        ("fit credit.csv --target Balance --report ./credit.csv", "overwrite the input"),
        ("fit credit.csv --target Balance --model link.csv", "overwrite the input"),
        ("fit credit.csv --target Balance --model a --report a", "both be written"),
        ("fit credit.csv --target Balance --model absent/m.json", "no folder absent"),
        ("predict credit.csv old.json", "not a shrinkpath model"),
        ("predict old.json credit.csv --out old.json", "overwrite the input"),
        ("predict old.json credit.csv --level 90", "give 0.9"),
    ],
)
def test_bad_input_is_one_message_and_status_2(command, message):
    os.link("credit.csv", "link.csv")
    result = run(command)
    assert (result.exit_code, result.stdout) == (2, "")
    [line] = result.stderr.splitlines()
    assert message in line
    assert Path("credit.csv").read_bytes() == CREDIT.read_bytes()


def test_the_command_runs_where_the_terminal_has_no_chinese():
    Path("t.csv").write_text(CREDIT.read_text().replace("Income", "收入"), "utf-8")
    command = [sys.executable, "-m", "shrinkpath", "fit", "t.csv", "--target", "Balance"]
    result = subprocess.run(
        command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert result.returncode == 0
    assert rb"\u6536\u5165" in result.stdout


@pytest.mark.parametrize("labels", [["a, b", 'say "c"'], [False, True], [-1e-7, 2.5]])
def test_predicted_labels_read_back_as_they_were(labels):
    x = np.random.default_rng(0).normal(size=40)
    table = pd.DataFrame({"x": x.round(), "y": [labels[int(v > 0)] for v in x]})
    table.to_csv("t.csv", index=False)
    run("fit t.csv --target y --model m.json --l1-ratio 0")
    found = pd.read_csv(io.StringIO(run("predict m.json t.csv").stdout))
    assert set(found.prediction) == set(labels)
    assert (found.prediction == table.y).mean() > 0.7


def test_a_terminal_is_told_once_that_kernels_are_compiling():
    script = (
        "import sys, numba; from shrinkpath.progress import announce_compiling;"
        "sys.stderr.isatty = lambda: True; announce_compiling();"
        "[numba.njit(lambda: 1)() for _ in range(2)]"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stderr.count("Compiling for this machine") == 1
