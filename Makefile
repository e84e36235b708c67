# Every target does its own set-up. All that is needed beforehand is Python 3.11 or later.
BIN := .venv/bin
UV := $(or $(shell command -v uv),.cache/uv/bin/uv)

.PHONY: install lock demo lint test kafka stack bench soak

install: .venv/installed

.cache/uv/bin/uv:
	python3 -m venv .cache/uv
	.cache/uv/bin/pip install --quiet uv

.venv/installed: pyproject.toml requirements.lock | $(UV)
	$(UV) venv --quiet --allow-existing .venv
	@echo "Installing, then compiling bytecode: a minute or two the first time."
	$(UV) pip install --python .venv --constraint requirements.lock --editable . --group dev
	touch $@

lock: | $(UV)
	$(UV) pip compile --quiet pyproject.toml --group dev --universal --no-annotate \
		--custom-compile-command "make lock" --output-file requirements.lock

demo: install
	$(BIN)/mtlkt demo

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	UV=$(abspath $(UV)) OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

kafka: install
	$(BIN)/python -m tests.support.broker

stack: install
	$(BIN)/python -m deploy.local.stack

bench: install
	$(BIN)/python -m benchmarks

soak: install
	$(BIN)/python -m tests.soak
