# Four published studies, each compared with nep's defaults. docs/studies.md describes them.
#
#   make -C samples/studies nepali   CORPUS=/path/to/news.jsonl
#   make -C samples/studies agnews   CORPUS=/path/to/train.jsonl TEST=/path/to/test.jsonl
#   make -C samples/studies titanic  CORPUS=/path/to/titanic.csv
#   make -C samples/studies language CORPUS=/path/to/sentences.jsonl
#
# CORPUS is anything that nep import reads. Without TEST, a fifth of it becomes the test set.
# Each study writes out/STUDY.jsonl and prints its table; `nep report out/STUDY.jsonl -o page.html` draws it.

OUT ?= out
RUNS ?= $@.jsonl
METRICS = accuracy,precision,recall,f1

SHELL := bash
.SHELLFLAGS := -o pipefail -c
.PHONY: nepali agnews titanic language

# LABELS names the labels to keep. grep can find them, because nep import writes every record in the same form.
nepali: LABELS = Business|Interview
nepali: OPTIONS = --positive '$(firstword $(subst |, ,$(LABELS)))'
titanic: IMPORT = --no-text --label Survived
titanic: OPTIONS = --columns Pclass,Sex,Age,SibSp,Parch,Fare,Embarked --positive 1
language: LABELS = eng_Latn|hin_Deva|tam_Taml|tel_Telu|kan_Knda
language: METRICS = accuracy,tpr,tnr,f1,g_mean

records = nep import $(IMPORT) '$(1)' $(if $(LABELS),| grep -E '"label":"($(LABELS))"')

nepali agnews titanic language:
	$(if $(CORPUS),,$(error Name the corpus: make $@ CORPUS=PATH))
	mkdir -p $(OUT)
ifdef TEST
	$(call records,$(TEST)) > $(OUT)/$@.test.jsonl
	$(call records,$(CORPUS)) > $(OUT)/$@.train.jsonl
else
	$(call records,$(CORPUS)) | nep split --test-out $(OUT)/$@.test.jsonl -o $(OUT)/$@.train.jsonl
endif
	nep sweep --runs $(RUNS) $(OPTIONS) --test $(OUT)/$@.test.jsonl $(OUT)/$@.train.jsonl -o $(OUT)/$@.jsonl
	@nep report $(OUT)/$@.jsonl --metrics $(METRICS) --format markdown
