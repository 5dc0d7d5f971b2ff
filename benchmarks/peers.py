"""Where the peers live, and their installation: `python -m benchmarks.peers`.

Each gets an environment of its own under `.peers/`, or under the folder that SHRINKPATH_PEERS
names. scikit-learn needs none.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HOME = Path(os.environ.get("SHRINKPATH_PEERS", ROOT / ".peers")).resolve()
RSCRIPT = HOME / "r" / "bin" / "Rscript"


def python_of(package):
    """The interpreter of the environment that holds a peer from PyPI."""
    return HOME / package / "bin" / "python"


def install_from_pypi(package):
    subprocess.run([sys.executable, "-m", "venv", HOME / package], check=True)
    subprocess.run([python_of(package), "-m", "pip", "install", "--quiet", package], check=True)


def install_beside_ours(package):
    """For a peer that must share our Dask cluster: a folder to add to the workers' path."""
    options = ["--quiet", "--no-deps", "--target", HOME / package]
    packages = [package, "multipledispatch", "sparse"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, *packages], check=True)


def install_r(name):
    conda = next(filter(shutil.which, ["micromamba", "mamba", "conda"]), None)
    if conda is None:
        raise FileNotFoundError("micromamba, mamba or conda must be on the PATH")
    options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
    packages = ["r-glmnet>=5", "r-quantreg"]
    subprocess.run([conda, "create", *options, "--prefix", HOME / name, *packages], check=True)


ENVIRONMENTS = {
    "r": ("glmnet and quantreg", install_r),
    "adelie": ("adelie", install_from_pypi),
    "numpyro": ("NumPyro", install_from_pypi),
    "dask-glm": ("dask-glm", install_beside_ours),
}


def is_ready(name):
    """Whether an environment is complete: an interrupted installation leaves half of one."""
    if name == "r":
        probe = [RSCRIPT, "-e", "library(glmnet); library(quantreg)"]
    else:
        probe = [python_of(name), "-c", f"import {name}"]
    return probe[0].exists() and subprocess.run(probe, capture_output=True).returncode == 0


def main():
    for name, (peers, install) in ENVIRONMENTS.items():
        if is_ready(name):
            continue
        print(f"Installing {peers} in {HOME / name}", file=sys.stderr)
        try:
            install(name)
        except (OSError, subprocess.CalledProcessError) as error:
            shutil.rmtree(HOME / name, ignore_errors=True)
            print(f"Could not install {peers}, so the tables leave it out: {error}")


if __name__ == "__main__":
    main()
