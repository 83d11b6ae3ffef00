WASM_TARGET := wasm32-wasip2
GUEST := -p azconn-component --config guest/component/wasm.toml --target-dir target/guest
BUILT_GUEST := target/guest/$(WASM_TARGET)/release/azconn_component.wasm
GUEST_SOURCES := $(shell find wit guest -type f -not -path '*/tests/*') Cargo.lock
SIMULATION := --release -p azconn-simulation --config tests/simulation/overflow.toml --target-dir target/simulation
VENV := .venv/bin
PYTHON_CONFIG := tests/pyproject.toml
SEEDS ?= 0..1000000
FUZZ_SECONDS ?= 300
RECORDINGS ?= ../shared/recordings

.PHONY: build demo test test-rust test-e2e test-interop lint lint-core conformance soak kills fuzz bench dist rust node

build: dist/azconn.wasm
	cargo build --release

demo: rust node build tests/node_modules/azurite
	node tests/harness/azurite.mjs -- examples/demo.sh target/release/azconn

test: test-rust test-e2e

test-rust: build
	cargo test -p azconn-wit
	cargo test -p azconn-core
	cargo test $(SIMULATION)
	cargo test --release -p azconn

test-e2e: hosts tests/node_modules/eslint $(VENV)/pytest
	cargo build -p azconn-fake
	$(VENV)/pytest -n 4 tests/e2e

# Not part of `test`: it installs the Azure CLI and rclone, which take half a gigabyte.
test-interop: build tests/node_modules/azurite $(VENV)/pytest target/interop/venv/bin/az target/interop/rclone/bin/rclone
	$(VENV)/pytest tests/interop

target/interop/venv/bin/az: tests/interop/requirements.txt
	python3 -m venv target/interop/venv
	target/interop/venv/bin/pip install --quiet -r $<
	touch $@

target/interop/rclone/bin/rclone:
	@command -v micromamba > /dev/null || { echo 'micromamba is missing: it installs rclone from conda-forge'; exit 1; }
	micromamba create --quiet --yes --prefix $(abspath target/interop/rclone) --channel conda-forge rclone=1.73.3

lint: lint-core lint-hosts tests/node_modules/eslint $(VENV)/pytest
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings
	cargo clippy --release $(GUEST) -p azconn-core -p azconn-misbehaving -- -D warnings
	cargo clippy --release $(GUEST) --no-default-features -- -D warnings
	$(MAKE) -C bench lint
	$(VENV)/ruff check --config $(PYTHON_CONFIG)
	$(VENV)/ruff format --config $(PYTHON_CONFIG) --check
	$(VENV)/mypy --config-file $(PYTHON_CONFIG)

# The component serves every host, so its remedies name the WIT's options, and each host spells them.
lint-core:
	@if grep -rnE '(^|[^[:alnum:]!-])--[a-z][a-z0-9-]*([^a-z0-9_-]|$$)|azconn (queue|blob|container|run) ' \
	  guest/core/src guest/component/src wit/storage.wit | grep -vE '^guest[^ ]* *//'; then \
	  echo 'The core names a flag or a command. Name the option of the WIT, between backticks.'; exit 1; fi

conformance: rust
	cargo run -p azconn-core --example conformance -- $(RECORDINGS)
	cargo run -p azconn-fake --example conformance -- $(RECORDINGS)

soak: rust
	cargo run $(SIMULATION) -- $(SEEDS)

kills: build tests/node_modules/azurite $(VENV)/pytest
	AZCONN_KILLS=200 $(VENV)/pytest -s tests/e2e/kills

# The core has no unsafe code for a sanitizer to watch, and without one stable Rust will do.
fuzz: rust
	cargo fuzz --version || cargo install --locked cargo-fuzz
	cargo fuzz run --fuzz-dir tests/fuzz --target-dir target/fuzz --sanitizer none inputs -- -max_total_time=$(FUZZ_SECONDS)

bench: build bench-hosts
	$(MAKE) -C bench

dist: build
	cp target/release/azconn wit/storage.wit LICENSE-* dist/
	mkdir -p dist/completions dist/man
	dist/azconn completions bash > dist/completions/azconn.bash
	dist/azconn completions zsh > dist/completions/_azconn
	dist/azconn completions fish > dist/completions/azconn.fish
	dist/azconn manual dist/man
	cd dist && find . -type f -not -name SHA256SUMS | sort | xargs shasum -a 256 > SHA256SUMS

# Both builds have one file name, and the host embeds the full one, so that one comes last.
dist/azconn.wasm: $(GUEST_SOURCES) | rust
	mkdir -p dist
	cargo rustc --release --crate-type cdylib $(GUEST) --no-default-features
	cp $(BUILT_GUEST) dist/azconn-edge.wasm
	cargo rustc --release --crate-type cdylib $(GUEST)
	cp $(BUILT_GUEST) $@

rust:
	@command -v cargo > /dev/null || { echo 'Rust is missing: install it from https://rustup.rs'; exit 1; }
	@test -d "$$(rustc --print target-libdir --target $(WASM_TARGET))" || rustup target add $(WASM_TARGET)

node:
	@command -v npm > /dev/null || { echo 'Node.js is missing: install version 20 or later from https://nodejs.org'; exit 1; }

tests/node_modules/azurite: tests/package-lock.json | node
	cd tests && npm ci --ignore-scripts --omit=dev --loglevel=error
	touch $@

tests/node_modules/eslint: tests/package-lock.json | node
	cd tests && npm ci --ignore-scripts --loglevel=error
	touch $@ tests/node_modules/azurite

$(VENV)/pytest: tests/requirements.txt
	@command -v python3 > /dev/null || { echo 'Python is missing: install version 3.11 or later'; exit 1; }
	python3 -m venv .venv
	$(VENV)/pip install --quiet -r $<
	touch $@

include hosts.mk
