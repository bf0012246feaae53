UV = PATH="$$PATH:$(CURDIR)/.tools/bin" uv
RUN = $(UV) run --locked

.PHONY: demo test test-long test-citus lint bench schema setup

demo:
	@scripts/setup demo
	@$(RUN) --no-default-groups graphprune demo

# A third process uses the time that tests spend waiting.
test: setup
	$(RUN) pytest -n 3 -m "not long" $(ARGS)

test-long: setup
	$(RUN) pytest -n 2 -m long $(ARGS)
	@echo "The Citus tests were not run. They need a cluster: see docs/scaling.md."

test-citus: setup
	$(RUN) pytest tests/citus --dsn "$$DSN" $(ARGS)

lint: setup
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy

bench: setup
	$(RUN) python -m bench $(ARGS)

schema: setup
	$(RUN) python -m scripts.schema

setup:
	@scripts/setup test
