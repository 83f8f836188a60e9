# Every target sets up what it needs in .venv, unless the environment of environment.yml is active.
PYTHON ?= python3

ifeq ($(notdir $(CONDA_DEFAULT_ENV)),collabskill)
BIN := $(CONDA_PREFIX)/bin
READY :=
else
BIN := .venv/bin
READY := .venv/.ready
endif

# Values reach the shell through the environment, so spaces and quotes in them are safe. Every variable on the
# command line is handed on, which lets `collab` refuse a misspelt one.
OPTIONS := PYTHON STUDY FROM UNTIL OUT SCHEDULER
TYPED := $(foreach name,$(.VARIABLES),$(if $(filter command line,$(origin $(name))),$(name)))
INHERITED := $(foreach name,MU0 SIGMA0 BETA K BUDGET,$(if $(value $(name)),$(name)))
SETTINGS := $(foreach name,$(sort $(filter-out $(OPTIONS),$(TYPED)) $(INHERITED)),--set "$(name)=$$$(name)")

.PHONY: reproduce lab test lint snapshot docs bench coverage clean

reproduce: $(READY)
	@"$(BIN)/collab" run $(SETTINGS) $${FROM:+--from "$$FROM"} $${UNTIL:+--until "$$UNTIL"} \
		$${OUT:+--out "$$OUT"} $${SCHEDULER:+--scheduler "$$SCHEDULER"} $${STUDY:+-- "$$STUDY"}

# In a container the user is often root, and the address is given as FLAGS=--ip=0.0.0.0.
lab: $(READY)
	"$(BIN)/jupyter" lab --allow-root --notebook-dir=. --LabApp.default_url=/lab/tree/notebooks/start_here.ipynb $(FLAGS)

test: $(READY)
	"$(BIN)/python" -m pytest -n auto --maxprocesses 4 --dist loadfile

lint: $(READY)
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

snapshot: $(READY)
	"$(BIN)/python" scripts/snapshot.py

# The screenshots need Chromium.
docs: $(READY)
	"$(BIN)/python" scripts/make_api_docs.py
	"$(BIN)/python" scripts/take_screenshots.py

# Inspect AI gets an environment of its own. A peer that is not there is reported as missing.
bench: $(READY)
	-@test -x .venv/peers/bin/inspect || { $(PYTHON) -m venv .venv/peers && .venv/peers/bin/pip install --quiet inspect-ai openai; }
	@"$(BIN)/python" benchmarks/bench.py $(PARTS)

coverage: $(READY)
	@"$(BIN)/python" benchmarks/coverage.py

# Studies, their paid replies, finished figures and .venv stay.
clean:
	rm -rf figures/*/run figures/.current .pytest_cache .mypy_cache .ruff_cache .hypothesis
	find collab_utils notebooks tests -name __pycache__ -prune -exec rm -rf {} +

.venv/.ready: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: add PYTHON=/path/to/it")'
	@echo "Setting up .venv (about a minute, once)"
	@test -x .venv/bin/uv || { $(PYTHON) -m venv .venv && .venv/bin/python -m pip install --quiet uv; }
	@.venv/bin/uv pip install --quiet --system-certs --compile-bytecode --python .venv/bin/python \
		--constraints constraints.txt --editable ".[dev]"
	@touch $@
