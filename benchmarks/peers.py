"""The tools that nep is compared with, each as a user would write it.

    python peers.py PEER train MODEL < train.jsonl
    python peers.py PEER predict MODEL < test.jsonl > predictions.jsonl
    python peers.py PEER crossval < train.jsonl > predictions.jsonl
    python peers.py serve MODEL
    python peers.py csv < table.csv > records.jsonl

Each peer imports only its own libraries, since its whole process is timed.
"""

import json
import pickle
import re
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

# \w alone would cut Indic words at every vowel sign. The dandas, U+0964 and U+0965, are left out.
WORD = r"[\w\u0900-\u0963\u0966-\u0dff]+"
CLASSIFIERS = {
    "svm": ("svm", "LinearSVC", {"class_weight": "balanced"}),
    "logreg": ("linear_model", "LogisticRegression", {"class_weight": "balanced"}),
    "nb": ("naive_bayes", "MultinomialNB", {}),
    "knn": ("neighbors", "KNeighborsClassifier", {"metric": "cosine", "n_jobs": -1}),
    "forest": ("ensemble", "RandomForestClassifier", {"n_estimators": 200, "n_jobs": -1}),
}


class Sklearn:
    def __init__(self, classifier: str = "svm", **options: object) -> None:
        self.classifier, self.options = classifier, options

    def pipeline(self) -> Any:
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.pipeline import make_pipeline

        module, name, settings = CLASSIFIERS[self.classifier]
        classifier = getattr(import_module(f"sklearn.{module}"), name)(**settings)
        return make_pipeline(TfidfVectorizer(sublinear_tf=True, min_df=2, **self.options), classifier)

    def train(self, texts: list[str], labels: list[str], path: Path) -> None:
        path.write_bytes(pickle.dumps(self.pipeline().fit(texts, labels)))

    def crossval(self, texts: list[str], labels: list[str]) -> list[str]:
        from sklearn.model_selection import cross_val_predict

        return cross_val_predict(self.pipeline(), texts, labels, cv=5, n_jobs=-1).tolist()

    def predict(self, texts: list[str], path: Path) -> list[str]:
        return pickle.loads(path.read_bytes()).predict(texts).tolist()


def spaced(text: str) -> str:
    return " ".join(re.findall(WORD, text.lower()))


class FastText:
    def __init__(self, **options: object) -> None:
        self.options = options

    def train(self, texts: list[str], labels: list[str], path: Path) -> None:
        import fasttext

        lines = path.with_suffix(".txt")
        tagged = (f"__label__{y.replace(' ', '␣')} {spaced(x)}\n" for x, y in zip(texts, labels, strict=True))
        lines.write_text("".join(tagged), "utf-8")
        model = fasttext.train_supervised(str(lines), wordNgrams=2, thread=2, verbose=0, **self.options)
        model.save_model(str(path))

    def predict(self, texts: list[str], path: Path) -> list[str]:
        import fasttext

        found, _ = fasttext.load_model(str(path)).predict([spaced(text) for text in texts])
        return [labels[0].removeprefix("__label__").replace("␣", " ") for labels in found]


class Keras:
    def __init__(self, recurrent: bool) -> None:
        self.recurrent = recurrent

    def train(self, texts: list[str], labels: list[str], path: Path) -> None:
        import keras
        import numpy as np
        import tensorflow as tf
        from keras import layers

        keras.utils.set_random_seed(0)
        order = np.random.permutation(len(texts))  # validation_split takes the tail as it comes
        names, y = np.unique(labels, return_inverse=True)
        x = tf.constant([spaced(texts[row]) for row in order])
        if self.recurrent:
            length = min(200, max(len(spaced(text).split()) for text in texts))
            vectorizer = layers.TextVectorization(20_000, None, output_sequence_length=length)
            body = [layers.Embedding(20_000, 64, mask_zero=True), layers.Bidirectional(layers.LSTM(64))]
            body.append(layers.Dense(64, "relu"))
        else:
            vectorizer = layers.TextVectorization(20_000, None, output_mode="tf_idf")
            body = [layers.Dense(100, "relu") for _ in range(3)]
        vectorizer.adapt(x)
        model = keras.Sequential(
            [keras.Input((), dtype="string"), vectorizer, *body, layers.Dense(len(names), "softmax")]
        )
        model.compile("adam", "sparse_categorical_crossentropy")
        stop = keras.callbacks.EarlyStopping(patience=2, restore_best_weights=True)
        model.fit(x, y[order], 64, 30, verbose=0, callbacks=[stop], validation_split=0.1)
        model.save(path.with_suffix(".keras"))
        path.write_text(json.dumps(names.tolist()))

    def predict(self, texts: list[str], path: Path) -> list[str]:
        import keras
        import tensorflow as tf

        names = json.loads(path.read_text())
        model = keras.saving.load_model(path.with_suffix(".keras"))
        scores = model.predict(tf.constant([spaced(text) for text in texts]), 256, verbose=0)
        return [names[best] for best in scores.argmax(1)]


PEERS: dict[str, Sklearn | FastText | Keras] = {
    "sklearn-word": Sklearn(token_pattern=WORD),
    "sklearn-bigram": Sklearn(token_pattern=WORD, ngram_range=(1, 2)),
    "sklearn-char": Sklearn(analyzer="char_wb", ngram_range=(2, 5)),
    **{f"sklearn-{kind}": Sklearn(kind, token_pattern=WORD) for kind in ("logreg", "nb", "knn", "forest")},
    "fasttext-tuned": FastText(epoch=25, lr=1.0),
    "fasttext-paper": FastText(dim=10, epoch=5, lr=0.25),
    "keras-mlp": Keras(recurrent=False),
    "keras-lstm": Keras(recurrent=True),
}


def import_csv() -> None:
    import csv

    csv.field_size_limit(1 << 30)
    with open(0, encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            print(json.dumps(row))


def serve(path: str) -> None:
    """A scikit-learn model behind Starlette and uvicorn, on a free port that it prints."""
    import socket

    import uvicorn
    from starlette.applications import Starlette
    from starlette.requests import Request
    from starlette.responses import JSONResponse
    from starlette.routing import Route

    pipeline = pickle.loads(Path(path).read_bytes())

    async def predict(request: Request) -> JSONResponse:
        # The model holds the interpreter lock, so calling it here is quicker than calling it on a thread.
        record = await request.json()
        return JSONResponse(record | {"pred": pipeline.predict([record["text"]]).item()})

    app = Starlette(routes=[Route("/predict", predict, methods=["POST"])])
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"listening on http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(app, http="h11", log_level="error", access_log=False)).run([listener])


def main(name: str, action: str, path: str = "") -> None:
    peer, records = PEERS[name], [json.loads(line) for line in sys.stdin.buffer]
    texts, labels = [record["text"] for record in records], [record["label"] for record in records]
    if action == "train":
        peer.train(texts, labels, Path(path))
        return
    answers = peer.crossval(texts, labels) if action == "crossval" else peer.predict(texts, Path(path))
    for label, pred in zip(labels, answers, strict=True):
        print(json.dumps({"label": label, "pred": pred}))


if __name__ == "__main__":
    if sys.argv[1] == "csv":
        import_csv()
    elif sys.argv[1] == "serve":
        serve(sys.argv[2])
    else:
        main(*sys.argv[1:])
