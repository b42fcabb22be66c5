PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-oldest lint bench fuzz fuzz-cost fuzz-python fuzz-native human-eval

demo: .venv/has-files
	$(BIN)/pinfold table examples/orders.csv --add "total=Decimal(price) * qty" --where "qty > 2"

test: .venv/has-test
	$(BIN)/pytest -q -n auto --dist worksteal

test-oldest:
	test -x .venv-oldest/bin/pip || $(PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/pip install --quiet --editable . duckdb pytest pytz numpy==2.0.0 pyarrow==18.0.0 pandas==2.2.2 polars==1.20.0
	.venv-oldest/bin/pytest -q tests/columns/test_column_answers.py tests/columns/test_column_options.py tests/columns/test_*_columns.py

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/has-bench
	$(BIN)/python -m benchmarks $(ONLY)

fuzz: .venv/has-test
	$(BIN)/python tests/fuzz.py --modules 100000

fuzz-cost: .venv/has-test
	$(BIN)/python tests/cost_fuzz.py --cases 2000

fuzz-python: .venv/has-test
	$(BIN)/python tests/script_fuzz.py --programs 20000

fuzz-native: .venv/has-test
	for kind in programs records columns; do $(BIN)/python tests/script_fuzz.py --native $$kind --programs 1000 || exit 1; done

human-eval: .venv/has-test
	$(BIN)/pip install --quiet --upgrade --no-deps --target .venv/human-eval human-eval
	$(BIN)/python tests/human_eval.py .venv/human-eval/human_eval/data/HumanEval.jsonl.gz
	$(BIN)/python tests/human_eval.py .venv/human-eval/human_eval/data/HumanEval.jsonl.gz --backend native

.venv/has-%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
