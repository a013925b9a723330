# Needs Python 3.11 or later, make and openssl. The rest is fetched into .venv and .tools on first use.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo playground test test-install test-node lint bench install tools pins clean

demo: tools ## Play the quick start on a throw-away control plane
	@$(BIN)/python -m lab.demo

playground: tools ## A shell on that control plane, with five made-up nodes
	@$(BIN)/python -m lab.playground

# Many tests wait for a control plane, so four processes keep two cores busy.
test: tools ## All tests but those of the next two targets
	$(BIN)/pytest -q -n 4 --dist loadfile

test-install: tools ## Installing, with pods, under Helm 3 and 4. KUBE_VERSION=1.30 for another than the oldest
	$(BIN)/pytest -q -m install tests/install

test-node: tools ## The image and the chart on a real kubelet; lab/README.md says what it needs
	$(BIN)/pytest -m node tests/node -s

lint: install ## ruff, mypy and the layers of the architecture
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: tools ## The figures of docs/performance.md; it needs 10 GB
	$(BIN)/python -m bench.live --shared 10000

install: .venv/installed ## The six programs, into .venv/bin

# Without --no-deps, pip before 23.3 ignores the pin of a dependency that has extras.
.venv/installed: pyproject.toml requirements/build.txt requirements/dev.txt
	$(PYTHON) -m venv .venv
	@echo "Installing the Python libraries into .venv"
	$(BIN)/pip install --quiet --no-deps -r requirements/build.txt -r requirements/dev.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	@touch $@

tools: install
	@$(BIN)/python -m lab.programs >/dev/null

COMPILE := uv pip compile --quiet --universal --generate-hashes --python-version 3.11 --no-header
pins: ## Resolve requirements/ again; needs uv
	$(COMPILE) pyproject.toml -o requirements/runtime.txt
	$(COMPILE) pyproject.toml --extra dev -c requirements/runtime.txt -o requirements/dev.txt
	printf 'hatchling\neditables\n' | $(COMPILE) - -c requirements/dev.txt -o requirements/build.txt

clean:
	rm -rf .venv .tools
