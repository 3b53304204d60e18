# Train again on a growing folder of articles, which has a subfolder for each label. The model in use is
# replaced only if the new one has the score that BAR requires. For cron:
#   15 2 * * *  make -s -C /srv/topics -f nightly.mk NEWS=/srv/articles

NEWS ?= news
BAR ?= macro_f1=0.7

SHELL := bash
.SHELLFLAGS := -o pipefail -c
.DELETE_ON_ERROR:
.PHONY: all articles.jsonl

all: model.npz report.html

articles.jsonl:
	nep import -q '$(NEWS)' -o $@

# --stable keeps yesterday's test rows in the test set, so that each night's scores can be compared.
candidate.npz: articles.jsonl
	nep split -q --stable --dedupe --test-out test.jsonl $< | nep train -q -o $@

score.json: candidate.npz
	nep predict $< test.jsonl | nep eval --name "$$(date +%F)" --require $(BAR) -o $@

model.npz: candidate.npz score.json
	cp $< $@.new && mv $@.new $@
	cat score.json >> history.jsonl

report.html: model.npz
	nep report history.jsonl -o $@
