"""Given records, train, crossval and sweep take the options of clean and tokenize."""

import pytest
from helpers import NEWS, TEST, assert_fails, call, chain, description_of, jsonl, parse

CLEAN, TOKENIZE = "--drop digits", "--stem --stopwords builtin --lang ne"
COMMANDS = ["train", "crossval", "sweep -j 1 --grid model=nb"]


@pytest.mark.parametrize(
    "stages",
    [
        [f"train {CLEAN} {TOKENIZE}"],
        [f"clean {CLEAN}", f"train {TOKENIZE}"],
        [f"tokenize {TOKENIZE}", f"train {CLEAN} {TOKENIZE}"],
    ],
)
def test_train_gives_the_model_of_the_whole_pipe(stages):
    piped = chain(f"clean {CLEAN}", f"tokenize {TOKENIZE}", "train", input=NEWS)
    model = chain(*stages, input=NEWS)
    assert description_of(model)["recipe"] == description_of(piped)["recipe"]
    assert chain("eval", input=model) == chain("eval", input=piped)


def test_crossval_gives_the_answers_of_the_whole_pipe():
    piped = parse(chain(f"clean {CLEAN}", f"tokenize {TOKENIZE}", "crossval", input=TEST))
    found = parse(chain(f"crossval {CLEAN} {TOKENIZE}", input=TEST))
    assert [record["score"] for record in found] == [record["score"] for record in piped]


@pytest.mark.parametrize("command", COMMANDS)
def test_input_that_the_options_cannot_apply_to_is_refused(command, vectors):
    words = [*command.split(), "--stem"]
    assert_fails(call(*words, vectors, check=False), 2, "vectors hold no text", "--stem")
    assert_fails(call(*words, input=chain("tokenize", input=TEST), check=False), 1, '"tokenize --stem"', "raw text")
    assert_fails(call(*words, input=jsonl([{"tokens": ["a"], "label": 1}]), check=False), 1, "own tokens")
