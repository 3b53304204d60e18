#!/usr/bin/env bash
# Save tiny files of a new format version, from the samples, with what they predict today. Needs jq.
set -euo pipefail
cd "$(dirname "$0")"
mkdir "$1" && cd "$1"

head -36 ../../../samples/news.jsonl |
    jq -c '. + {size: (.text | length), desk: (if (.text | length) % 2 == 0 then "day" else "night" end)}' > records.jsonl
nep clean --drop digits records.jsonl | nep tokenize --stopwords builtin --stem |
    nep vectorize --max-features 300 --columns size,desk -o vectors.npz
nep train -m linear -m svm -m logreg -m nb -m knn -m forest --trees 3 --validation-size 0.3 vectors.npz -o classical.model.npz
nep train -m mlp -m rnn -m lstm -m gru -m cnn -m transformer --hidden 4,4 --embedding-dim 4 --conv 4 --bidirectional \
    --batch-norm --epochs 8 --validation-size 0.3 --max-features 300 records.jsonl -o networks.model.npz
jq -c '.label = [.label, .desk]' records.jsonl | nep train --max-features 300 -o lists.model.npz
for name in classical networks lists; do
    nep predict "$name.model.npz" records.jsonl --scores --fields pred,scores -o "$name.expected.jsonl"
done
