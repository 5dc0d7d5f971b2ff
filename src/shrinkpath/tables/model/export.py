"""Results for other programs to read: a model as JSON, and predictions as CSV."""

import csv
import io
import re

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...text import printable
from .model import Model

_FIELDS = (
    *("rows", "loss", "alpha", "l1_ratio", "target_scale", "classes", "error", "splits"),
    *("intervals", "coefficients", "treatments", "notes", "warnings"),
)


def as_json(model: Model) -> bytes:
    """Return what ``fit --json`` prints."""
    results = {"target": model.target.name} | {name: getattr(model, name) for name in _FIELDS}
    results["error"] = error = msgspec.structs.asdict(model.error)
    results["gain"] = error.pop("gain")
    intercept, _ = model.encoding.readable(np.array(model.intercept), np.array(model.coef))
    results["intercept"] = intercept.tolist()
    return msgspec.json.format(msgspec.json.encode(results)) + b"\n"


def as_csv(model: Model, predictions: pa.Table) -> bytes:
    """Return what ``predict`` prints."""
    labels = [_inert(label) for label in model.classes]
    if labels:
        chosen = pc.index_in(predictions["prediction"], model.target.labels())
        predictions = predictions.set_column(0, "prediction", pa.array(labels).take(chosen))
    header, body = io.StringIO(), io.BytesIO()
    csv.writer(header, lineterminator="\n").writerow(map(printable, predictions.column_names))
    quoting = "needed" if re.search('[,"]', "".join(labels)) else "none"  # "needed" quotes all text
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=quoting)
    pyarrow.csv.write_csv(predictions, body, options)
    return header.getvalue().encode() + body.getbuffer()


def _inert(label: str) -> str:
    """Return a label that a spreadsheet won't run as a formula, nor a terminal as a command."""
    runs = label.startswith(tuple("=+-@＝＋－＠"))
    is_number = re.fullmatch(r"[-+]\d*\.?\d*(e[-+]\d+)?", label)
    return printable(f"'{label}" if runs and not is_number else label)
