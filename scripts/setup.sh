#!/bin/sh
# Installs libtorch into the user's cache folder, once, and tells cargo where it is.
# Set LIBTORCH to use a copy of your own, and REPRO_CUDA to 1 or 0 to decide on the CUDA libraries.
set -eu
cd "$(dirname "$0")/.."

missing=
need() {
    command -v "$1" >/dev/null 2>&1 || { echo "missing: $1. $2" >&2; missing=1; }
}
need cargo "Install Rust 1.100 or later with rustup."
need "${CXX:-c++}" "Install a C++ compiler, such as the g++ package."
if [ -z "${LIBTORCH:-}" ]; then
    need python3 "Install Python 3.11 or later, with pip."
    if command -v python3 >/dev/null 2>&1 && ! python3 -m pip --version >/dev/null 2>&1; then
        echo "missing: pip. Install it for python3, such as with the python3-pip package." >&2
        missing=1
    fi
fi
[ -z "$missing" ] || exit 1

version=$(cat libtorch-version)
if [ -n "${LIBTORCH:-}" ]; then
    # The bindings are compiled before build.rs can check this, and would fail with pages of C++ errors.
    grep -qsF "\"$version\"" "$LIBTORCH/include/torch/headeronly/version.h" || {
        echo "repro needs libtorch $version, and LIBTORCH=$LIBTORCH is not that. Unset it to have one installed." >&2
        exit 1
    }
else
    cuda=${REPRO_CUDA:-$(nvidia-smi -L >/dev/null 2>&1 && echo 1 || echo 0)}
    folder="${XDG_CACHE_HOME:-$HOME/.cache}/repro/libtorch-$version"
    if [ "$cuda" = 1 ]; then
        folder="$folder-cuda"
        packages="torch==$version"
    elif [ "$(uname)" = Linux ]; then
        # Linux's libtorch links these two even on a CPU. The rest of CUDA would add 3 GB.
        packages="--no-deps torch==$version nvidia-cuda-runtime==13.2.86 nvidia-cuda-cupti==13.2.86"
    else
        packages="--no-deps torch==$version"
    fi
    if [ ! -d "$folder" ]; then
        echo "Installing libtorch $version into $folder" >&2
        mkdir -p "$(dirname "$folder")"
        partial=$(mktemp -d "$folder.XXXXXX")
        trap 'rm -rf "$partial"' EXIT
        # shellcheck disable=SC2086
        python3 -m pip install --quiet --no-compile --target "$partial" $packages
        chmod 755 "$partial"
        [ -d "$folder" ] || mv "$partial" "$folder"
    fi
    LIBTORCH="$folder/torch"
fi

mkdir -p .cargo
quoted=$(printf '%s' "$LIBTORCH" | sed 's/[\\"]/\\&/g')
printf '# Written by scripts/setup.sh.\n[env]\nLIBTORCH = "%s"\n' "$quoted" >.cargo/config.toml
