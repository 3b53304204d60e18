PYTHON ?= python3
VENV ?= .venv
FLOORS ?= $(VENV)/floors
export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: demo test test-floors lint man
.DELETE_ON_ERROR:

demo: $(VENV)/installed  ## run the pipeline on samples/
	bash samples/pipeline.sh

test: $(VENV)/installed-dev
	$(VENV)/bin/python -m pytest -n auto --dist worksteal

test-floors: $(VENV)/bin/python  ## run the tests with the oldest libraries that setup.cfg allows
	$(VENV)/bin/python -m pip install --quiet uv
	$(VENV)/bin/uv venv --quiet --clear --seed --python $(VENV)/bin/python $(FLOORS)
	$(VENV)/bin/uv pip install --quiet --python $(FLOORS) --resolution lowest-direct --editable '.[all]'
	$(VENV)/bin/uv pip freeze --quiet --python $(FLOORS) --exclude-editable > $(FLOORS)/floors.txt
	$(VENV)/bin/uv pip install --quiet --python $(FLOORS) --constraints $(FLOORS)/floors.txt --editable '.[dev]'
	$(FLOORS)/bin/python -m pytest -n auto --dist worksteal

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
