# The component on other hosts: the examples, the npm package and the installs. The Makefile includes this.

SERVICE := -p azconn-example-service --config guest/component/wasm.toml --target-dir target/guest
# The examples share the host's build of wasmtime. Optimising their own code would take minutes.
UNOPTIMISED := --config profile.release.package.azconn-examples.opt-level=0
NODE_TOOLS := tests/node_modules/.bin
NODE_PACKAGE := packages/node/generated/azconn.js
TRANSPILED := $(NODE_PACKAGE) examples/worker/generated/worker.js
NODE_PROJECTS := packages/node examples/node examples/worker
INSTALLED := node_modules/.package-lock.json

.PHONY: hosts npm-package lint-hosts test-installs bench-hosts

hosts: build $(TRANSPILED) examples/node/$(INSTALLED)
	cargo build --release -p azconn-examples $(UNOPTIMISED)
	cargo build --release $(SERVICE)
	mkdir -p target/examples
	cargo run -p azconn-example-compose -- target/guest/$(WASM_TARGET)/release/azconn_example_service.wasm \
	  dist/azconn-edge.wasm target/examples/service.wasm

npm-package: $(NODE_PACKAGE)
	cp LICENSE-* packages/node/
	npm pack ./packages/node --pack-destination dist --loglevel=error

lint-hosts: rust tests/node_modules/eslint $(TRANSPILED) examples/node/$(INSTALLED)
	$(NODE_TOOLS)/eslint --config tests/eslint.config.mjs --max-warnings 0
	$(NODE_TOOLS)/tsc --project tests
	cargo clippy --release $(SERVICE) -- -D warnings

test-installs: npm-package dist tests/node_modules/eslint $(VENV)/pytest
	$(VENV)/pytest tests/installs

bench-hosts: $(NODE_PACKAGE) $(VENV)/pytest
	cargo build --release -p azconn-examples --example bench-library

$(NODE_PACKAGE): dist/azconn.wasm $(wildcard packages/node/build/*) packages/node/$(INSTALLED)
	node packages/node/build/index.js

examples/worker/generated/worker.js: dist/azconn.wasm $(wildcard examples/worker/*.js) examples/worker/$(INSTALLED)
	node examples/worker/build.js

$(NODE_PROJECTS:%=%/$(INSTALLED)): %/$(INSTALLED): %/package-lock.json | node
	cd $* && npm ci --ignore-scripts --loglevel=error
