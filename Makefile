# Each target sets up all that it needs. Afterwards plain `cargo` works too.

.PHONY: demo build test setup

demo: build
	cargo run --release --quiet -- run experiments/quickstart.toml

build: setup
	cargo build --release --locked

test: setup
	cargo test --release --locked
ifneq ($(REPRO_DATA),)
	cargo test --release --locked --test cli real_data -- --ignored
endif

setup:
	@sh scripts/setup.sh
