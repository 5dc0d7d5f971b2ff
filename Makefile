PYTHON ?= python3

.PHONY: demo test lint bench

demo: .venv/demo/ready
	.venv/demo/bin/shrinkpath fit examples/credit.csv --target Balance

test: .venv/dev/ready
	.venv/dev/bin/pytest -q -n 2

lint: .venv/dev/ready
	.venv/dev/bin/ruff check .
	.venv/dev/bin/ruff format --check .
	.venv/dev/bin/mypy

# The peers go in .peers/, or in the folder that SHRINKPATH_PEERS names.
bench: .venv/dev/ready
	.venv/dev/bin/python -m benchmarks.peers
	.venv/dev/bin/python -m benchmarks
	.venv/dev/bin/python -m benchmarks.footprint

.venv/dev/ready: EXTRAS = [test,lint]
.venv/%/ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --editable ".$(EXTRAS)"
	touch $@
