#!/bin/sh
# Trains the PyTorch model of train.py on two data sets, and puts it in one LaTeX table with three built-in models.
# Usage: sh run.sh [DATA_SET ...]. Needs repro, Python with torch, and pdflatex. It writes to ./work.
set -eu
here=$(dirname "$0")
[ $# -gt 0 ] || set -- frappe ml-tag

runs=
for name in "$@"; do
    repro data split "$here/experiment.toml" --set data.name="$name" --out "work/$name"
    python3 "$here/train.py" "work/$name" --seeds 1 2 3
    repro run "$here/experiment.toml" --set data.name="$name" --out "work/results/$name" \
        --set "models.GatedNet.predictions=$PWD/work/$name/seed{seed}.csv"
    runs="$runs work/results/$name"
done

# shellcheck disable=SC2086
repro report $runs --measures test_auc,test_logloss --against GatedNet --out work/table
cp "$here/paper.tex" work/table
cd work/table
pdflatex -halt-on-error -interaction=batchmode paper.tex
echo "The table is in work/table/paper.pdf"
