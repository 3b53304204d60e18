"""nep from Python: `TextClassifier`, `load`, `clean` and `tokenize`."""

import ast
import copy
import doctest
import gc
import inspect
import logging
import pickle
import pydoc
import re
import subprocess
import sys
import warnings

import click
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from helpers import NEWS, SAMPLES, TEST, TIMEOUT, arrays_of, call, chain, jsonl, parse, passengers, predict, two_topics
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MultiLabelBinarizer

import nepcli
from nepcli import TextClassifier, parallel
from nepcli.api.wording import reword
from nepcli.cli.group import COMMANDS, nep

ROOT = SAMPLES.parent
QUICK = {"features": "word", "validation_size": 0.2}
UNKNOWN = ["", "zzzz qqqq"]
SHELL_WORDS = re.compile(rf"(?<![\w-])--?[a-z]|\bnep ({'|'.join(COMMANDS)})\b|imported|earlier command|shell")


def columns_of(data):
    records = parse(data)
    return [record["text"] for record in records], [record["label"] for record in records]


X, Y = columns_of(NEWS)
NEW = columns_of(TEST)[0]
PAIRS, LISTS = columns_of(two_topics(NEWS))
MATRIX = MultiLabelBinarizer().fit_transform(LISTS)


def fit(texts=X, labels=Y, **options):
    return TextClassifier(**QUICK | options).fit(texts, labels)


@pytest.fixture(scope="module")
def fitted():
    return fit()


def python(script):
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=TIMEOUT)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize(
    ("data", "flags", "options"),
    [
        (NEWS, "", {}),
        (NEWS, "-m nb -m knn --seed 3", {"model": ["nb", "knn"], "seed": np.int64(3), "plain": False}),
        (NEWS, "--stem --stopwords builtin --drop digits", {"stem": True, "stopwords": "builtin", "drop": "digits"}),
        (two_topics(NEWS), "--cost 0.5 --features word,bigram", {"cost": 0.5, "features": ("word", "bigram")}),
        (jsonl(record | {"label": [record["label"]]} for record in parse(NEWS)), "", {}),
    ],
    ids=["default", "blend", "recipe", "multi-label", "lists of one"],
)
def test_files_and_answers_are_those_of_the_commands(data, flags, options, trained, tmp_path):
    theirs, records = trained(data, *flags.split()), parse(data)
    model = TextClassifier(**options).fit(records, [record["label"] for record in records])
    model.save(ours := tmp_path / "ours.npz")
    assert records == parse(data)
    one, other = arrays_of(ours.read_bytes()), arrays_of(theirs.read_bytes())
    assert one.keys() == other.keys() and all(np.array_equal(one[key], other[key]) for key in one.keys() - {"nep"})

    texts, asked = NEW + UNKNOWN, {"min_score": 0.6, "reject_rate": 0.1}
    typed = ["--min-score", 0.6, "--reject-rate", 0.1, "--scores", "--top-k", 2, "--explain", 3]
    lines = predict(ours, jsonl({"text": text} for text in texts), *typed)
    wanted = [{name: line[name] for name in line.keys() - {"text", "_nep"}} for line in lines]
    for each in (model, nepcli.load(theirs), pickle.loads(pickle.dumps(model))):
        assert each.answer(texts, **asked, scores=True, top_k=2, explain=3) == wanted
        assert each.predict(texts, **asked).tolist() == [line["pred"] for line in lines]
        table = [[line["scores"][label] for label in each.classes_] for line in lines]
        np.testing.assert_allclose(each.predict_proba(texts), table, atol=1e-5)


@pytest.mark.parametrize("path", sorted((ROOT / "tests" / "formats").glob("*/[cl]*.model.npz")), ids=str)
def test_older_models_give_their_answers(path):
    records, model = (path.parent / "records.jsonl").read_bytes(), nepcli.load(path)
    assert model.predict(parse(records), min_score=0).tolist() == [line["pred"] for line in predict(path, records)]


@pytest.mark.parametrize(
    "form",
    [
        tuple,
        iter,
        np.array,
        lambda values: list(np.array(values)),
        lambda values: np.array(values, object)[:, None],
        lambda values: pd.Series(values, range(len(values), 0, -1), "string"),
        lambda values: pd.Series(values, ["columns"] * len(values), "category"),
        lambda values: pd.DataFrame({"body": values}),
    ],
)
def test_every_container_gives_the_same_model(form, fitted):
    assert np.array_equal(fit(form(X), form(Y)).predict_proba(form(NEW)), fitted.predict_proba(NEW))


@pytest.mark.parametrize(
    "names", [["b", "C", "10", "9"], [10, 9, -1, 0], [True, False], [2.0, 1.0, 3.0], ["yes", "No"]], ids=str
)
def test_classes_are_sorted_and_scorers_work_even_on_unknown_documents(names):
    numbers = np.unique(Y, return_inverse=True)[1]
    labels = np.array(names)[numbers % len(names)]
    model = fit(X, labels)
    assert model.classes_.tolist() == sorted(names)
    texts, truth = X + UNKNOWN, [*labels, *labels[:2]]
    with warnings.catch_warnings(action="error"):
        for name in ("accuracy", "f1_macro", "roc_auc" if len(names) == 2 else "roc_auc_ovr"):
            assert get_scorer(name)(model, texts, truth) > 0.95
        assert get_scorer("neg_log_loss")(model, texts, truth) > -0.3
    assert model.predict(UNKNOWN, min_score=0).tolist() == [None, None]


def test_model_selection_works():
    texts, labels = pd.Series(X, range(5, 5 + len(X))), pd.Series(Y, dtype="category")
    pipeline = make_pipeline(FunctionTransformer(nepcli.clean), TextClassifier(**QUICK))
    search = GridSearchCV(pipeline, {"textclassifier__cost": np.array([0.5, 2])}, cv=2, n_jobs=2, error_score="raise")
    assert search.fit(texts, labels).best_score_ > 0.7 and is_classifier(pipeline)
    model = TextClassifier(**QUICK)
    assert cross_val_score(model, X, Y, cv=2).min() > 0.7
    probabilities = cross_val_predict(model, X, Y, cv=2, method="predict_proba")
    assert (np.unique(Y)[probabilities.argmax(1)] == Y).mean() > 0.7
    folds = KFold(2, shuffle=True, random_state=0)
    assert cross_val_score(model, PAIRS, LISTS, cv=folds).min() > 0.5
    assert all(type(row) is list for row in cross_val_predict(model, PAIRS, LISTS, cv=folds))
    assert cross_val_predict(model, PAIRS, MATRIX, cv=folds, method="predict_proba").shape == MATRIX.shape


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, sp.csr_array, lambda y: pd.DataFrame(y > 0)])
@pytest.mark.parametrize("width", [2, 4])
def test_a_matrix_of_labels_gives_a_matrix(form, width):
    matrix = MATRIX[:, :width]
    model = pickle.loads(pickle.dumps(fit(PAIRS, form(matrix))))
    assert model.score(PAIRS, form(matrix)) == get_scorer("accuracy")(model, PAIRS, matrix) > 0.9
    for name in ("f1_micro", "roc_auc", "average_precision"):
        assert get_scorer(name)(model, PAIRS, matrix) > 0.9
    assert not model.predict(UNKNOWN).any() and model.predict([]).shape == (0, width)


def test_a_matrix_keeps_its_columns_and_their_names(tmp_path):
    table = pd.get_dummies(Y).iloc[:, ::-1].assign(never=False)
    model = fit(X, table)
    assert model.classes_.tolist() == list(table.columns) and (model.predict(X) == table.to_numpy()).mean() > 0.99
    assert not model.predict_proba(X)[:, -1].any()
    model.save(tmp_path / "model.npz")
    assert nepcli.load(tmp_path / "model.npz").predict(X[:1]).tolist() == [Y[:1]]


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, ""])
def test_a_missing_label_is_an_unlabelled_row(missing, trained):
    labels = [missing] * 40 + Y[40:]
    records = [{"text": text} for text in X[:40]] + parse(NEWS)[40:]
    model, theirs = TextClassifier().fit(X, labels), nepcli.load(trained(jsonl(records)))
    assert np.array_equal(model.predict_proba(NEW), theirs.predict_proba(NEW))
    assert model.score(X, labels) == model.score(X[40:], Y[40:])


def test_a_dataframe_gives_its_columns(trained):
    rows = [row | {"age": int(row["age"]) if n % 9 else None} for n, row in enumerate(passengers(120, 0))]
    table = pd.DataFrame(rows).astype({"sex": "category"})
    model = TextClassifier(columns=["sex", "age"]).fit(table, table["label"])
    lines = predict(trained(jsonl(rows), "--columns", "sex,age"), jsonl(rows))
    assert model.answer(table) == model.answer(rows) == [{"pred": x["pred"], "score": x["score"]} for x in lines]
    with pytest.raises(ValueError, match='X lacks "age"'):
        model.predict(table[["sex"]])
    with pytest.raises(ValueError, match='row 1: the column "age" is numeric'):
        model.predict([rows[1], rows[1] | {"age": "old"}])


def test_own_tokens_and_broken_characters(fitted):
    table = pd.DataFrame({"tokens": [text.split() for text in X]})
    assert fit(table).score([{"tokens": tuple(text.split())} for text in X], Y) > 0.95
    assert fitted.answer([NEW[0] + " \ud83d"]) == fitted.answer([NEW[0] + " \ufffd"])


def test_batches_and_jobs_change_nothing(fitted, monkeypatch):
    whole, cores = fitted.answer(NEW, scores=True), parallel.jobs()
    monkeypatch.setattr("nepcli.pipeline.prediction.BATCH_BYTES", 3000)
    assert fitted.answer(NEW, scores=True) == fit(n_jobs=1).answer(NEW, scores=True) == whole
    assert parallel.jobs() == cores
    assert fitted.predict([]).shape == (0,) and fitted.answer([]) == []
    assert fitted.predict_proba([]).shape == (0, len(set(Y)))


def test_every_option_of_train_is_a_parameter():
    options = {option.name for option in nep.get_command(click.Context(nep), "train").params}
    names = options - {"paths", "output", "skip_bad", "quiet", "jobs"} | {"n_jobs"}
    assert names == TextClassifier().get_params().keys() == inspect.signature(TextClassifier).parameters.keys()
    shown = pydoc.render_doc(TextClassifier, renderer=pydoc.plaintext)
    assert all(f" {name} : " in shown for name in names)
    assert not SHELL_WORDS.search(TextClassifier.__doc__.partition("Parameters")[2])
    model = clone(TextClassifier(hidden=[4, 2]).set_params(model="mlp"))
    assert repr(copy.deepcopy(model)) == "TextClassifier(hidden=[4, 2], model='mlp')"


def test_a_loaded_model_reports_its_settings(trained):
    flags = ["-m", "svm", "--cost", 2, "--stem", "--lang", "ne", "--drop", "digits", "--min-df", 2, "--seed", 5]
    model = nepcli.load(trained(NEWS, *flags, "--features", "word"))
    wanted = {"model": "svm", "cost": 2, "stem": True, "lang": "ne", "drop": ("digits",), "min_df": 2, "seed": 5}
    assert wanted.items() <= model.get_params().items()
    assert clone(model).fit(X, Y).answer(NEW) == model.answer(NEW)


def test_save_replaces_a_file_all_at_once(fitted, tmp_path, monkeypatch):
    fitted.save(path := tmp_path / "model.npz.gz")
    before = path.read_bytes()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(np.lib.format, "write_array", lambda *_, **__: exec("raise KeyboardInterrupt"))
        fitted.save(path)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == before
    assert nepcli.load(path).answer(NEW) == fitted.answer(NEW)


def test_load_leaves_no_file_open(model):
    gc.collect()
    with warnings.catch_warnings(record=True, action="always") as caught:
        nepcli.load(model)
        gc.collect()
    assert not caught


@pytest.mark.parametrize(
    ("action", "kind", "words"),
    [
        (lambda m: TextClassifier(C=1), TypeError, "no parameter 'C'. Did you mean 'cost'?"),
        (lambda m: nepcli.tokenize("a", stemm=True), TypeError, "Did you mean 'stem'?"),
        (lambda m: TextClassifier().predict(X), NotFittedError, "Call fit"),
        (lambda m: TextClassifier().save("m.npz"), NotFittedError, "Call fit"),
        (lambda m: fit(max_features=0), ValueError, "max_features takes a whole number"),
        (lambda m: fit(cost=np.nan), ValueError, "cost takes a number above 0"),
        (lambda m: fit(n_jobs=0), ValueError, "n_jobs takes a whole number"),
        (lambda m: fit(trees=5, model=["svm", "nb"]), ValueError, "trees does nothing for model=['svm', 'nb']."),
        (lambda m: fit(class_weight={"a": 1}), TypeError, "not a dict"),
        (lambda m: fit(stopwords=["a"]), TypeError, "stopwords takes builtin or a path, not a list"),
        (lambda m: fit(stopwords="absent.txt"), FileNotFoundError, "absent.txt"),
        (lambda m: fit(min_df=999), ValueError, "Lower min_df, min_count or drop_commonest."),
        (lambda m: fit(PAIRS, LISTS, model="nb"), ValueError, "model='nb' cannot learn multi-label data"),
        (lambda m: fit(X, None), ValueError, "no row has a label."),
        (lambda m: fit(X, range(len(X))), ValueError, "looks like an id."),
        (lambda m: fit(X, Y[1:]), ValueError, "X has 240 rows, but y has 239"),
        (lambda m: fit(X, [b"a"] * len(X)), TypeError, "row 0 of y"),
        (lambda m: fit(PAIRS, MATRIX / 2), ValueError, "only 0 and 1"),
        (lambda m: fit([], []), ValueError, "X is empty"),
        (lambda m: fit(pd.DataFrame({"a": X, "b": X})), ValueError, 'no column "text". It has "a", "b"'),
        (lambda m: m.predict("one text"), TypeError, "write [text]"),
        (lambda m: m.predict({"text": "a"}), TypeError, "not one dict"),
        (lambda m: m.predict(sp.eye_array(3)), TypeError, "Series of texts"),
        (lambda m: m.predict(np.eye(3)), TypeError, "must be a string"),
        (lambda m: m.predict(pd.Series(["a", None])), ValueError, "row 1 of X is missing"),
        (lambda m: m.predict([{"tokens": ["a"]}]), ValueError, 'Remove "tokens"'),
        (lambda m: m.predict(X, min_score=2), ValueError, "min_score takes a share"),
        (lambda m: fit(validation_size=0).predict(X, reject_rate=0.1), ValueError, "reject_rate needs a model"),
        (lambda m: m.save("absent/m.npz"), FileNotFoundError, "absent/m.npz"),
        (lambda m: m.save("my --seed record .pkl"), ValueError, "my --seed record .pkl: this output is an NPZ"),
        (lambda m: nepcli.load("-"), FileNotFoundError, "-"),
        (lambda m: nepcli.load("."), IsADirectoryError, "."),
        (lambda m: nepcli.load(SAMPLES / "news.jsonl"), ValueError, "expected a model, but found JSON."),
        (lambda m: nepcli.clean(None), ValueError, "text is missing"),
        (lambda m: nepcli.tokenize(["a", b"b"]), TypeError, "text[1] must be a string"),
    ],
)
def test_errors_are_worded_for_python(action, kind, words, fitted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    try:
        raise PermissionError(13, "an error that the caller is handling")
    except PermissionError:
        with pytest.raises(kind) as caught:
            action(fitted)
    assert caught.type is kind and words in str(caught.value)
    assert not SHELL_WORDS.search(str(caught.value).rpartition(".pkl: ")[2].replace(str(ROOT), ""))


def core_messages():
    """The message of every `raise` that the interface can reach, with VALUE for each part that varies."""
    paths = [
        path for name in ("text", "features", "models", "pipeline") for path in ROOT.glob(f"nepcli/{name}/**/*.py")
    ]
    paths += [ROOT / "nepcli" / "streams" / f"{name}.py" for name in ("archives", "sinks", "sources", "limits")]
    for node in (node for path in paths for node in ast.walk(ast.parse(path.read_text("utf-8")))):
        if isinstance(node, ast.Raise | ast.Return):
            errors = re.compile("NepError|UsageError|BadRecord|Diverged")
            for made in ast.walk(node):
                if isinstance(made, ast.Call) and errors.fullmatch(ast.unparse(made.func)):
                    yield from spellings(made.args[0])


def spellings(node):
    if isinstance(node, ast.IfExp):
        return spellings(node.body) + spellings(node.orelse)
    if isinstance(node, ast.JoinedStr):
        return ["".join(spellings(part)[0] for part in node.values)]
    return [node.value if isinstance(node, ast.Constant) else "VALUE"]


def test_no_message_of_the_core_reaches_python_with_shell_words():
    messages = list(core_messages())
    assert sum(bool(SHELL_WORDS.search(message)) for message in messages) > 15
    assert [found for found in map(reword, messages) if SHELL_WORDS.search(found)] == []


@pytest.mark.parametrize(
    ("message", "wanted"),
    [
        ("Lower --lr from 0.1, add --clip 1, or use less.", "Lower lr from 0.1, add clip=1.0, or use less."),
        ("--device gpu: no GPU; use --device auto.", "device='gpu': no GPU; use device='auto'."),
        ("--freeze-embeddings needs --embeddings FILE.", "freeze_embeddings=True needs embeddings."),
        ("/a/records.txt: no record fits --stopwords builtin", "/a/records.txt: no row fits stopwords='builtin'"),
        ("Bad format, not binary; other files need nep import.", "Bad format, not binary."),
        (
            'every row has "a. nep train --seed record". Use two.',
            'every row has "a. nep train --seed record". Use two.',
        ),
    ],
)
def test_rewording(message, wanted):
    assert reword(message) == wanted


@pytest.mark.parametrize("stem", [False, True])
def test_clean_and_tokenize_are_the_commands(stem):
    texts = [*NEW, "<b>Don’t</b>  RUN, १२३!", "", "a\ud800"]
    lines = jsonl({"text": text} for text in texts[:-1]) + b'{"text": "a\\ud800"}\n'
    flags, options = (
        ["--stem", "--stopwords", "builtin"] * stem,
        {"stem": stem, "stopwords": "builtin" if stem else None},
    )
    records = parse(chain("clean --drop digits", ["tokenize", *flags], input=lines))
    assert nepcli.clean(texts, drop="digits") == [record["text"] for record in records]
    assert nepcli.tokenize(pd.Series(texts, dtype=object), drop="digits", **options) == [r["tokens"] for r in records]
    (record,) = parse(call("tokenize", input=jsonl([{"text": texts[-3]}])).stdout)
    assert nepcli.tokenize(texts[-3]) == record["tokens"]
    assert (nepcli.clean(""), nepcli.tokenize(""), nepcli.clean([]), nepcli.tokenize([])) == ("", [], [], [])


def test_notes_go_to_logging(caplog):
    with caplog.at_level(logging.INFO, "nepcli"):
        fit()
    assert "linear model of" in caplog.text


def test_names_load_on_use_and_the_process_is_left_alone():
    python("""
import gc, logging, os, signal, sys
def state():
    return dict(os.environ), signal.getsignal(2), gc.get_threshold(), sys.excepthook, logging.root.handlers[:]
before, finders = state(), sys.meta_path[:]
import nepcli
assert {"TextClassifier", "load", "clean", "tokenize"} <= set(dir(nepcli)) and not hasattr(nepcli, "other")
assert [name for name in sys.modules if name.startswith(("nepcli.", "numpy", "click"))] == []
assert finders == sys.meta_path
nepcli.tokenize(nepcli.clean("Some words"), stem=True)
assert "sklearn" not in sys.modules and state() == before
import sklearn
before = state()
nepcli.TextClassifier().fit(["good day", "bad day", "other"] * 5, ["a", "b", None] * 5).predict(["good"])
assert state() == before and "click" not in sys.modules
""")


def test_the_examples_in_the_manual_run(tmp_path, monkeypatch):
    (tmp_path / "samples").symlink_to(SAMPLES)
    monkeypatch.chdir(tmp_path)
    examples = "\n".join(re.findall(r"```pycon\n(.*?)```", (ROOT / "docs" / "python.md").read_text("utf-8"), re.S))
    test = doctest.DocTestParser().get_doctest(examples, {}, "python.md", None, 0)
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(test)
    assert result.attempted and not result.failed
