PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
CATALOG := app/i18n/zh.po
BUNDLE := dist/galegrid-bundle
VENDOR := static/vendor
NODE_PREFIX := .venv/node
NODE_MODULES := $(NODE_PREFIX)/node_modules
ESBUILD := NODE_PATH=$(NODE_MODULES) $(NODE_MODULES)/.bin/esbuild --bundle --minify --log-level=warning
HAS_HEADLESS_SHELL := command -v chromium-headless-shell >/dev/null
HAS_CHROMIUM := { $(HAS_HEADLESS_SHELL) || command -v chromium || command -v chromium-browser || command -v google-chrome; } >/dev/null
HAS_POSTGRES := { command -v initdb || ls /usr/lib/postgresql/*/bin/initdb; } >/dev/null 2>&1

# The tests start many processes, so let Python cache the bytecode of the modules that they import.
unexport PYTHONDONTWRITEBYTECODE

# Huge pages and a heap that keeps freed memory avoid most page faults, which are slow in a VM.
ALLOCATOR := PYTHONMALLOC=mimalloc MIMALLOC_ALLOW_LARGE_OS_PAGES=1 MIMALLOC_PURGE_DELAY=1000 \
	GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.trim_threshold=268435456:glibc.malloc.mmap_threshold=33554432
# A third process uses the cores while browser and server tests wait. All run at the niceness of a
# server's worker, which would otherwise be starved.
PYTEST := $(ALLOCATOR) OMP_NUM_THREADS=1 nice -n 5 $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

.PHONY: run test test-fast lint pytest install-system-packages messages pictures vendor speed bundle

run: .venv/run.stamp
	$(BIN)/galegrid demo --model-dir models/demo

test:
	$(MAKE) --jobs 2 --output-sync lint pytest

test-fast: .venv/test.stamp
	$(PYTEST) -m "not browser and not server and not slow"

lint: .venv/test.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: install-system-packages .venv/test.stamp
	@$(HAS_CHROMIUM) || $(BIN)/playwright install --with-deps chromium
	@# This compiles the imported modules once, instead of once in each test process.
	$(ALLOCATOR) $(BIN)/pytest --collect-only -qqq
	$(PYTEST)

# Ubuntu packages Chromium as a snap, so on Ubuntu Playwright installs its own build.
install-system-packages:
	@packages=""; \
	$(HAS_POSTGRES) || packages="postgresql"; \
	$(HAS_HEADLESS_SHELL) || grep -qis ubuntu /etc/os-release || packages="$$packages chromium-headless-shell"; \
	if [ -n "$$packages" ] && [ -f /etc/debian_version ]; then \
		apt="$$([ "$$(id -u)" = 0 ] || echo sudo) env DEBIAN_FRONTEND=noninteractive apt-get -qq"; \
		$$apt update && $$apt install -y --no-install-recommends $$packages >/dev/null; \
	fi

# Set CLIMADA, OPENSTEF, XARRAY and GEOPANDAS to Python interpreters that have those libraries.
speed: install-system-packages .venv/test.stamp
	$(BIN)/python -m tests.benchmarks.speed

# Builds an offline installer for the operating system and Python version of the build host.
bundle: | $(BIN)/python
	rm -rf build $(BUNDLE)
	$(BIN)/python -m pip wheel --quiet --constraint constraints.txt --wheel-dir $(BUNDLE)/wheels .
	cp -r packaging/install.sh README.md CHANGELOG.md docs $(BUNDLE)
	tar -C dist -czf $(BUNDLE).tar.gz $(notdir $(BUNDLE))
	rm -r build $(BUNDLE)

# Updates the Chinese catalog from the source. New messages get an empty translation.
messages: .venv/test.stamp
	$(BIN)/pybabel -q extract --no-default-keywords -k LazyText -k tr --no-location --sort-by-file \
		--project Galegrid -o .venv/messages.pot app
	$(BIN)/pybabel -q update -l zh -i .venv/messages.pot -o $(CATALOG) --no-wrap \
		--no-fuzzy-matching --ignore-obsolete --omit-header

# Rewrites docs/images from the demo.
pictures: install-system-packages .venv/test.stamp
	$(BIN)/python -m tests.screenshots

# Rebuilds static/vendor, with the version of plotly.js that the Python package expects. Needs Node.js.
vendor: .venv/test.stamp
	npm install --silent --prefix $(NODE_PREFIX) esbuild ag-grid-community regenerator-runtime \
		plotly.js@$$($(BIN)/python -c 'import plotly.offline as p; print(p.get_plotlyjs_version())')
	$(ESBUILD) packaging/plotly.js --define:global=window --loader:.css=empty --outfile=$(VENDOR)/plotly.min.js
	$(ESBUILD) packaging/ag_grid.js --outfile=$(VENDOR)/ag-grid.min.js
	gzip -9 --force --no-name $(VENDOR)/plotly.min.js $(VENDOR)/ag-grid.min.js
	$(ESBUILD) $(NODE_MODULES)/regenerator-runtime/runtime.js --outfile=$(VENDOR)/regenerator.min.js
	cp $(NODE_MODULES)/ag-grid-community/LICENSE.txt $(VENDOR)/LICENSE-ag-grid
	cp $(NODE_MODULES)/plotly.js/LICENSE $(VENDOR)/LICENSE-plotly
	cp $(NODE_MODULES)/regenerator-runtime/LICENSE $(VENDOR)/LICENSE-regenerator

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/run.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/test.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]' --no-compile
	touch $@ .venv/run.stamp
