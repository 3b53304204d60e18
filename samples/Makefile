# A Makefile to copy. It trains again when the news changes, and fails if the model's score is too low.
#   make -C samples TRAIN=my-news.jsonl TEST=my-test.jsonl MODEL=lstm

TRAIN ?= news.jsonl
TEST ?= test.jsonl
MODEL ?= linear
OUT ?= out

SHELL := bash
.SHELLFLAGS := -o pipefail -c
.DELETE_ON_ERROR:

$(OUT)/$(MODEL).json: $(OUT)/$(MODEL).npz $(TEST)
	nep predict $^ | nep eval --name $(MODEL) --require macro_f1=0.7 -o $@

$(OUT)/$(MODEL).npz: $(OUT)/x.npz
	nep train -m $(MODEL) $< -o $@

$(OUT)/x.npz: $(TRAIN)
	mkdir -p $(OUT)
	nep clean $< | nep vectorize -o $@
