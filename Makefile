PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-lowest test-platforms stress lint operators system-packages

# Classifies a handwritten digit. It needs no OpenCL.
demo: $(VENV)/.installed
	$(BIN)/armnnpy run examples/digits.tflite examples/digit.png --labels examples/digits.txt

# More options for pytest go in ARGS, as in `make test ARGS=--all-cases`.
test: system-packages $(VENV)/.installed-dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --dist worksteal -rs $(ARGS)

# The tests again, in an environment of their own with the lowest versions that pyproject.toml allows.
test-lowest:
	mkdir -p $(VENV)
	sed -n '/^dependencies/,/^]/s/ *"\(.*\)>=\([^,"]*\).*/\1==\2/p' pyproject.toml > $(VENV)/lowest.txt
	PIP_CONSTRAINT=$(abspath $(VENV))/lowest.txt $(MAKE) VENV=$(VENV)/lowest $(VENV)/lowest/.installed-dev
	$(MAKE) VENV=$(VENV)/lowest test

# A short form of the tests on AArch64 and Windows, under emulation.
test-platforms: $(VENV)/.installed-dev
	@scripts/system-packages wine
	PATH=$(abspath $(BIN)):$$PATH scripts/test-platforms $(VENV)/platforms

# The long runs of docs/limits.md. MODELS lists folders of models.
MODELS ?= examples
STRESS := PYTHONPATH=tests OPENBLAS_NUM_THREADS=1 $(BIN)/python -m stress
stress: system-packages $(VENV)/.installed-dev
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[fuzz]'
	$(STRESS).mutations $(MODELS)
	$(STRESS).fuzz $$(mktemp -d) $(MODELS) -max_total_time=600
	models=$$(mktemp -d) && $(STRESS).onnx_mutator $$models && $(STRESS).mutations $$models \
		&& $(STRESS).fuzz $$models -max_total_time=600
	$(STRESS).graphs CpuAcc
	$(STRESS).graphs GpuAcc Hexagon Hexagon,GpuAcc,CpuAcc --count 50
	$(STRESS).endurance examples/digits.tflite CpuAcc
	$(STRESS).endurance examples/digits.tflite GpuAcc

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Writes the operator table again, after an operator or a backend has changed.
operators: $(VENV)/.installed-dev
	$(BIN)/armnnpy operators --markdown > docs/operators.md

system-packages:
	@scripts/system-packages

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# An editable install compiles no bytecode, and where Python may not write any, that would be half of a warm start.
$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	$(BIN)/python -m compileall -q armnnpy
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	$(BIN)/python -m compileall -q armnnpy
	@touch $@ $(VENV)/.installed
