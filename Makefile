# Each target sets up what it needs in .venv. Without a GPU, CPU=1 takes torch's much smaller CPU build.
PYTHON ?= python3
BIN := .venv/bin
BIOME := npx --yes @biomejs/biome@2.6.12

# Compiling every installed module would take minutes, so Python compiles those that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo test lint

# Each of these files marks a set of extras as installed.
.venv/.demo: EXTRAS := train
.venv/.develop: EXTRAS := train,ray,federate,dev
.venv/.demo .venv/.develop: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(if $(CPU),$(BIN)/pip install -q torch torchvision --index-url https://download.pytorch.org/whl/cpu)
	$(BIN)/pip install -q --no-compile -e ".[$(EXTRAS)]"
	touch $@

setup: .venv/.develop

# The script writes this folder only once it is complete.
ent-open: | .venv/.demo
	$(BIN)/python scripts/ent_open.py $@

demo: .venv/.demo $(if $(filter ent-open ent-open/,$(DATA)),ent-open)
	$(BIN)/python scripts/demo.py $(if $(DATA),"$$DATA")

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadgroup --no-loadscope-reorder

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIOME) lint --error-on-warnings
	$(BIN)/mypy
	$(BIN)/lint-imports
