name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # .ci/run installs Debian's packages, as root.
    container: rust:1.100-bookworm
    env:
      XDG_CACHE_HOME: /cache
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: /cache/repro
          key: repro-${{ hashFiles('libtorch-version') }}-${{ hashFiles('Cargo.lock') }}
          restore-keys: repro-${{ hashFiles('libtorch-version') }}-
      - run: apt-get update -qq && apt-get install -y -qq python3-pip python3-venv
      - run: rustup component add clippy rustfmt
      - run: .ci/run
