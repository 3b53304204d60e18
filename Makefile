PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: demo test lint man
.DELETE_ON_ERROR:

demo: $(VENV)/installed  ## run the pipeline on samples/
	bash samples/pipeline.sh

test: $(VENV)/installed-dev
	$(VENV)/bin/python -m pytest -n auto --dist worksteal

lint: $(VENV)/installed-dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

man: $(VENV)/installed-dev  ## write man/ again from the help
	$(VENV)/bin/python man/generate.py

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: setup.cfg | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: setup.cfg | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/installed
