#!/bin/sh
# Installs the peers into an environment of their own (5 GB, once), and times them beside repro.
# Arguments go to compare.py. Set REPRO_BINARY to time a binary that is built already.
set -eu
root=$(cd "$(dirname "$0")/../.." && pwd)
peers="${XDG_CACHE_HOME:-$HOME/.cache}/repro/peers"
[ -x "$peers/bin/python" ] || python3 -m venv "$peers"
"$peers/bin/pip" install --quiet "torch==$(cat "$root/libtorch-version")" numpy scikit-learn pandas tqdm
"$peers/bin/pip" install --quiet --no-deps torchfm==0.7.0 deepctr-torch==0.3.0
[ -n "${REPRO_BINARY:-}" ] || make -C "$root" --no-print-directory build >&2

# The peers get the allocator settings that repro gives itself, and keep their compiled graphs.
export MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=2147483647 OMP_NUM_THREADS=1
export TORCHINDUCTOR_CACHE_DIR="$peers/compiled" TORCHINDUCTOR_COMPILE_THREADS=1
binary=${REPRO_BINARY:-${CARGO_TARGET_DIR:-$root/target}/release/repro}
exec "$peers/bin/python" "$root/benches/peers/compare.py" --binary "$binary" "$@"
