#!/usr/bin/env bash
# Train on the sample news, score the model, and label a new sentence.
set -euo pipefail # pipefail also catches the failures of other programs in a pipe

samples=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

nep clean < "$samples/news.jsonl" | nep tokenize | nep vectorize > "$work/x.npz"
nep train "$@" < "$work/x.npz" > "$work/model.npz"
nep predict "$work/model.npz" "$samples/test.jsonl" | nep eval --format table
echo
echo '{"text": "सेयर बजार आज बढ्यो"}' | nep predict "$work/model.npz"
