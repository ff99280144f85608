PYTHON ?= $(shell python3.11 -c '' 2>/dev/null && echo python3.11 || echo python3)
BIN := .venv/bin
TOOLS := .tools/bin
PYTEST := $(BIN)/pytest --numprocesses 2
export REGAL_DISABLE_VERSION_CHECK := 1

.PHONY: demo serve test test-all lint bench policy constraints chromium pgbouncer

demo: .venv/.installed
	$(BIN)/memwarden demo

serve: .venv/.installed
	$(BIN)/memwarden serve

test: .tools/.installed
	$(PYTEST) --dist worksteal -m 'not slow'

# Adds the tests that start heavy servers, install packages, download models or take long.
test-all: .tools/.installed chromium pgbouncer
	$(PYTEST) --dist loadgroup $(ONLY)

# For the console's tests. Where it cannot be installed they are skipped, except in CI.
chromium:
	@command -v chromium >/dev/null || { apt-get -qq update && DEBIAN_FRONTEND=noninteractive \
	apt-get -qq install --no-install-recommends chromium fonts-dejavu-core; } \
	|| { echo 'Install chromium to test the console in a browser.'; test -z "$$CI"; }

# Likewise. Only the program and its libraries are taken, as the package would start a service.
pgbouncer:
	@PATH="$$PATH:/usr/sbin" command -v pgbouncer >/dev/null || { cd "$$(mktemp -d)" \
	&& apt-get -qq update && apt-get -qq download pgbouncer && dpkg-deb -x pgbouncer_*.deb . \
	&& DEBIAN_FRONTEND=noninteractive apt-get -qq satisfy --no-install-recommends \
	"$$(dpkg-deb -f pgbouncer_*.deb Depends | tr , '\n' | grep '^ *lib' | paste -sd,)" \
	&& install usr/sbin/pgbouncer /usr/local/bin; } \
	|| { echo 'Install pgbouncer to test erasure behind a pooler.'; test -z "$$CI"; }

lint: .tools/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(TOOLS)/opa check --strict policies/rego
	$(TOOLS)/opa test policies/rego
	$(TOOLS)/regal lint policies/rego

BENCHMARKS ?= footprint gate instructions redaction recall recall_bytes growth peer load interfaces scale caches hybrid erasure crosscheck discovery jsonl servers mem0 requests auditlog incidents isolation store_snapshots console
bench: .venv/.installed-dev
	missed=0; for name in $(BENCHMARKS); do $(BIN)/python -m bench.$$name || missed=1; done; \
	exit $$missed

# Compiles the Rego into the Wasm module that ships in the package.
policy: .tools/.installed
	$(BIN)/python -m tools.compile_policy policies/gate.wasm

# Resolves every dependency afresh and pins the result.
constraints:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable '.[all,dev]'
	$(BIN)/pip freeze --exclude-editable > constraints.txt

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[all]'
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[all,dev]'
	touch $@

.tools/.installed: .venv/.installed-dev tools/conda.py
	$(BIN)/python -m tools.conda .tools opa regal
	touch $@
