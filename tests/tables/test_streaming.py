"""Streamed files give the model that the same rows give in memory, on the same folds."""

import dask
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import shrinkpath
from shrinkpath.cli import app
from shrinkpath.solvers import Solver
from shrinkpath.tables.fit import loaded, procedure, streaming
from shrinkpath.tables.read import parts
from shrinkpath.validation import tuning
from shrinkpath.validation.splitting.buckets import Dealer
from shrinkpath.validation.splitting.folds import partition

CUTS = [0, 100, 100, 450, 900]  # the second file is empty


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="module")
def table():
    """Rows in which the last file alone has a level, a class and the values of a column."""
    rng, row = np.random.default_rng(0), np.arange(900)
    size, city = rng.normal(1e9, 1, 900), rng.choice(["Lyon", "Nice"], 900)
    city[-40:], city[5] = "Metz", "Pau"
    score = (size - 1e9) + (city == "Nice") - 2 * (city == "Metz")
    noisy = score + rng.standard_normal(900)
    return pa.table(
        {
            "n": row,
            "size": pa.array(size, mask=row % 17 == 0),
            "late": pa.array(rng.random(900), mask=row < 800),
            "city": city,
            "w": 1.0 + row % 3,
            "amount": 1000 * noisy,
            "count": rng.poisson(np.exp(1 + score / 2)),
            "kind": np.where(row >= 880, "c", np.where(noisy > 0, "a", "b")),
        }
    )


def write(table, folder, suffix="parquet"):
    save = pq.write_table if suffix == "parquet" else pyarrow.csv.write_csv
    for k in range(len(CUTS) - 1):
        save(table[CUTS[k] : CUTS[k + 1]], folder / f"{k}.{suffix}")
    return str(folder / f"*.{suffix}")


def with_target(table, target):
    return table.drop_columns([name for name in ("amount", "count", "kind") if name != target])


def deal_as_streamed(monkeypatch, y, stratified):
    """Make a fit in memory use the folds that streaming deals."""
    dealer = Dealer((5, 5), 0, stratified)
    pieces = [piece for piece in np.split(y, CUTS[1:-1]) if len(piece)]
    bucket = np.concatenate([dealer(len(y), y, None, (k, 0))[0] for k, y in enumerate(pieces)])

    def make_folds(plan, rows, seed, name="cv"):
        return partition(rows, (bucket // 5 if name == "outer" else bucket % 5)[rows.positions])

    monkeypatch.setattr(loaded, "make_folds", make_folds)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("target", "options", "accuracy"),
    [
        ("amount", {"weights": "w"}, 1e-6),
        ("amount", {"degree": 2}, 1e-6),
        ("amount", {"loss": "huber:900", "l1_ratio": 1, "ignore": ["late", "city"]}, 5e-3),
        ("count", {"loss": "poisson", "l1_ratio": 1, "ignore": ["late", "city"]}, 5e-3),
        ("kind", {"l1_ratio": 0.5, "ignore": ["late", "city"]}, 5e-3),
    ],
)
def test_the_model_is_that_of_one_table(table, tmp_path, monkeypatch, target, options, accuracy):
    monkeypatch.setattr(procedure, "ALPHAS", 41 if accuracy < 1e-3 else 2)
    if accuracy > 1e-3:  # two light penalties keep the passes few
        monkeypatch.setattr(Solver, "alpha_range", lambda self: (0.1, 0.09))
        monkeypatch.setattr(tuning, "_MOST_DECADES", 0)
    table = with_target(table, target)
    ours = shrinkpath.fit(write(table, tmp_path), target, **options)
    deal_as_streamed(monkeypatch, table[target].to_numpy(), target == "kind")
    theirs = shrinkpath.fit(table, target, **options)
    assert (ours.rows, ours.classes, ours.l1_ratio) == (900, theirs.classes, theirs.l1_ratio)
    assert ours.treatments == theirs.treatments
    assert ours.alpha == pytest.approx(theirs.alpha, rel=1e-5)
    for figure in ("value", "lower", "upper", "baseline"):
        expected = getattr(theirs.error, figure)
        assert getattr(ours.error, figure) == pytest.approx(expected, rel=accuracy)
    effects = [[c.estimate * c.spread for c in model.coefficients] for model in (ours, theirs)]
    assert_allclose(*effects, atol=accuracy * np.abs(effects).max())


def test_the_command_writes_a_model_and_a_report_from_three_passes(table, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "_piece_rows", lambda columns: 128)
    monkeypatch.setattr(streaming, "_SAMPLE_ROWS", (400, 400))
    table = with_target(table, "amount")
    model, report = tmp_path / "model.json", tmp_path / "report.html"
    command = ["fit", write(table, tmp_path), "--target", "amount"]
    result = CliRunner().invoke(app, [*command, "--model", str(model), "--report", str(report)])
    assert result.exit_code == 0, result.output
    assert "Streamed 4 files in 3 passes." in report.read_text()
    found = shrinkpath.load(model).predict(table, level=0.9)
    inside = (found["lower"].to_numpy() < table["amount"]) & (
        table["amount"] < found["upper"].to_numpy()
    )
    assert 0.85 < inside.mean() < 0.95


def test_a_folder_and_text_files_give_the_same_model(table, tmp_path):
    table = with_target(table, "amount")
    write(table, tmp_path)
    sources = (tmp_path, write(table, tmp_path, "csv"))
    folder, text = (shrinkpath.fit(source, "amount") for source in sources)
    assert [c.term for c in text.coefficients] == [c.term for c in folder.coefficients]
    assert text.error.value == pytest.approx(folder.error.value, rel=0.02)


def test_groups_stay_whole_across_files(tmp_path):
    rng, group = np.random.default_rng(0), np.arange(900) % 60
    y = rng.standard_normal(60)[group] + 0.01 * rng.standard_normal(900)
    table = pa.table({"g": group, "twin": [f"t{g}" for g in group], "y": y})
    with pytest.warns(UserWarning, match="nearly is the target"):
        error = shrinkpath.fit(write(table, tmp_path), "y", group="g", l1_ratio=1).error
    assert error.value > 0.9 * y.std()


def fails(*command):
    result = CliRunner().invoke(app, ["fit", *map(str, command), "--target", "amount"])
    assert result.exit_code == 2, result.output
    return result.stderr


def test_a_bad_file_is_named(table, tmp_path):
    pattern, path = write(with_target(table, "amount"), tmp_path), tmp_path / "2.parquet"
    content = path.read_bytes()
    for damaged in (content[:-20], content[:200] + bytes(3000) + content[3200:]):
        path.write_bytes(damaged)
        assert f"{path} isn't readable" in fails(pattern)
    pq.write_table(table.select(["size", "amount"]), path)
    assert f"In {path}: The table has no column" in fails(pattern)


def test_what_streaming_cannot_do_is_said(table, tmp_path, monkeypatch):
    pattern = write(with_target(table, "amount"), tmp_path)
    assert "--time needs all rows in memory" in fails(pattern, "--time", "n")
    assert "Use --loss huber" in fails(pattern, "--loss", "absolute")
    assert "No file matches" in fails(tmp_path / "*.pq")
    assert "2.parquet" in fails(pattern, "--model", tmp_path / "2.parquet")
    monkeypatch.setattr(streaming, "find_spec", lambda name: None)
    assert "pip install 'shrinkpath[dask]'" in fails(pattern)
