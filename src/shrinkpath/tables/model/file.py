"""Reading a model file of any released version."""

import os

import msgspec
from msgspec.structs import replace

from ...schema import require
from ..columns.kinds import Column, Date, Number
from .model import FORMAT, VERSION, Model

_UNREADABLE = (msgspec.MsgspecError, ValueError, RecursionError)


class _Stamp(msgspec.Struct):
    format: object = None
    version: object = None


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` or ``shrinkpath fit --model`` wrote. No code is run.

    Examples
    --------
    >>> load(__file__)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    ValueError: ... is not a shrinkpath model file. ...
    """
    remedy = "Make one with shrinkpath fit TABLE --target NAME --model FILE."
    with open(path, "rb") as file:
        content = file.read().removeprefix(b"\xef\xbb\xbf")
    try:
        stamp = msgspec.json.decode(content, type=_Stamp)
    except _UNREADABLE:
        stamp = _Stamp(FORMAT if FORMAT.encode() in content[:100] else None)
    if stamp.format != FORMAT:
        raise ValueError(f"{path} is not a shrinkpath model file. {remedy}")
    if isinstance(stamp.version, int) and stamp.version > VERSION:
        raise ValueError(
            f"{path} is a version {stamp.version} model file, newer than the version {VERSION} "
            "that this shrinkpath reads. Upgrade shrinkpath."
        )
    try:
        model = msgspec.json.decode(content, type=Model)
        require(stamp.version in range(1, VERSION + 1), f"version 1 to {VERSION}")
    except _UNREADABLE as error:
        raise ValueError(f"{path} is a damaged model file ({error}). {remedy}") from None
    return model if model.version == VERSION else _from_version_1(model)


def _from_version_1(model: Model) -> Model:
    """Have cells read as they were in training. Other new fields have defaults that do so."""

    def as_trained(column: Column) -> Column:
        if isinstance(column, Number):
            return replace(column, words=(*column.words, "-"))
        return replace(column, any_year=True) if isinstance(column, Date) else column

    return replace(model, version=VERSION, columns=tuple(map(as_trained, model.columns)))
