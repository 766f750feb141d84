#!/bin/sh
# Builds the wheel into dist/, installs it into a new environment, and tests it there.
# Usage: scripts/wheel.sh [TAG]. A tag must be "v" and the version in Cargo.toml.
set -eu
cd "$(dirname "$0")/.."
root=$PWD

version=$(python3 -c 'import tomllib; print(tomllib.load(open("Cargo.toml", "rb"))["package"]["version"])')
if [ "${1:-v$version}" != "v$version" ]; then
    echo "The tag is $1, and Cargo.toml has version $version. Tag the release v$version, or change the version." >&2
    exit 1
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python3 -m venv "$scratch/env"
PATH=$scratch/env/bin:$PATH
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}/wheel
unset LIBTORCH PYTHONPATH REPRO_PROGRAM

pip install --quiet maturin "torch==$(cat libtorch-version)"
# An earlier build's bindings point into its environment, which is gone.
cargo clean --quiet --release --package torch-sys
pip wheel --no-build-isolation --no-deps --wheel-dir "$scratch/dist" .
pip install --quiet "$scratch"/dist/*.whl --requirement tests/python/requirements.txt
(cd "$scratch" && repro run quickstart && pytest -p no:cacheprovider "$root/tests/python")

mkdir -p dist
mv "$scratch"/dist/*.whl dist/
ls dist/*.whl
