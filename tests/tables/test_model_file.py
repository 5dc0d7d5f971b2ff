import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shrinkpath

CREDIT = Path(__file__).parents[2] / "examples" / "credit.csv"
VERSION_1 = Path(__file__).with_name("model-version-1.json")


@pytest.mark.parametrize("target", ["Balance", "Student", "Ethnicity"])
def test_a_saved_model_predicts_identically(target, tmp_path):
    model = shrinkpath.fit(CREDIT, target, ignore=["Limit", "Rating"], l1_ratio=1)
    model.save(tmp_path / "model.json")
    loaded = shrinkpath.load(tmp_path / "model.json")
    assert loaded == model
    assert loaded.predict(CREDIT).equals(model.predict(CREDIT))


def test_a_version_1_file_predicts_as_its_coefficients_say():
    saved = json.loads(VERSION_1.read_text("utf-8"))
    terms = {"Income": 50, "Limit": 5000, "Student = Yes": 1}
    expected = saved["intercept"][0]
    expected += sum(c["estimate"] * terms[c["term"]] for c in saved["coefficients"])
    row = {"Income": [50], "Limit": [5000], "Student": ["yes"]}
    found = shrinkpath.load(VERSION_1).predict(row).to_pylist()[0]
    assert_allclose(found["prediction"], expected)
    assert found["lower"] < expected < found["upper"]


@pytest.mark.parametrize("name", ["auto", "credit", "default"])
def test_released_files_predict_as_they_did(name, data_dir, tmp_path):
    released = data_dir.parent / "released"
    if not released.is_dir():
        pytest.skip("no released model files lie beside the public data")
    model = shrinkpath.load(released / f"{name}-version-1.json")
    found = model.predict(pd.read_csv(data_dir / f"{name}.csv")[:20])
    pd.testing.assert_frame_equal(found, pd.read_csv(released / f"{name}-predictions.csv"))
    model.save(tmp_path / "model.json")
    assert shrinkpath.load(tmp_path / "model.json") == model


def edited(**changes):
    return json.dumps(json.loads(VERSION_1.read_text("utf-8")) | changes).encode()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"", "not a shrinkpath model"),
        (lambda: b"\x80\x04\x95 a pickle", "not a shrinkpath model"),
        (lambda: b'{"version": 7}', "not a shrinkpath model"),
        (lambda: b"[" * 100_000, "not a shrinkpath model"),
        (lambda: edited(version=3, coef="anything"), "version 3 model file, newer"),
        (lambda: edited(version=0), "damaged"),
        (lambda: edited()[:500], "damaged"),
        (lambda: edited(coef=[[1.0]]), "damaged.*3 coefficients"),
        (lambda: edited(intercept=[np.nan]), "damaged"),
        (lambda: edited(columns=[]), "damaged"),
        (lambda: edited(calibration=None), "damaged"),
    ],
)
def test_bad_files_are_refused(content, message, tmp_path):
    (tmp_path / "model.json").write_bytes(content())
    with pytest.raises(ValueError, match=message):
        shrinkpath.load(tmp_path / "model.json")


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "model.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"model\.json"):
        shrinkpath.load(VERSION_1).save(tmp_path / "model.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_the_training_table_is_never_overwritten(tmp_path):
    table = tmp_path / "credit.csv"
    table.write_bytes(CREDIT.read_bytes())
    model = shrinkpath.fit(table, "Balance")
    for write in (model.save, model.report):
        with pytest.raises(ValueError, match="overwrite the input"):
            write(table)
    assert table.read_bytes() == CREDIT.read_bytes()


def test_a_version_1_file_reads_cells_as_its_training_did():
    model = shrinkpath.load(VERSION_1)
    rows = {"Income": [" -   ", None, "0"], "Limit": [5000] * 3, "Student": ["yes"] * 3}
    dash, blank, zero = model.predict(rows)["prediction"].to_pylist()
    assert dash == blank != zero
