"""Writing a file so that it is either whole or as it was before."""

import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Write beside ``path``, then rename, so that a failure leaves the old file in place."""
    path = Path(path)
    if path.exists() and not path.is_file():  # a pipe or a device can't be replaced
        path.write_bytes(content)
        return
    target = path.resolve()  # a link keeps pointing at its file
    draft = target.with_name(f".shrinkpath-{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def refuse_overwrite(
    output: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str]]
) -> None:
    """Raise if ``output`` is, by any name or link, one of the files that were read."""
    for source in inputs:
        if os.path.isfile(output) and os.path.isfile(source) and os.path.samefile(output, source):
            raise ValueError(f"Writing {output} would overwrite the input. Choose another name.")
