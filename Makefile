# Each target sets up all that it needs. Afterwards plain `cargo` works too.

.PHONY: demo build test test-python setup

demo: build
	cargo run --release --quiet -- run experiments/quickstart.toml

build: setup
	cargo build --release --locked

test: setup
	cargo test --release --locked
ifneq ($(REPRO_DATA),)
	cargo test --release --locked --test cli real_data -- --ignored
endif

# Needs torch, and the packages of tests/python/requirements.txt.
test-python: setup
	cargo build --release --locked --bins --examples
	PYTHONPATH="$(CURDIR)/python" REPRO_PROGRAM="$(abspath $(or $(CARGO_TARGET_DIR),target))/release/repro" pytest

setup:
	@sh scripts/setup.sh
