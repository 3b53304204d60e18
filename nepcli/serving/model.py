"""The model that is served, which follows its file."""

import gc
import logging
import os
import stat
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NoReturn

from nepcli.errors import NepError
from nepcli.pipeline.classifier import Classifier
from nepcli.pipeline.prediction import Predictor, load_classifier
from nepcli.pipeline.request import Request
from nepcli.streams.sources import STDIN

log = logging.getLogger(__name__)

CHECK_SECONDS = 0.25


@dataclass(frozen=True)
class _FileVersion:
    inode: int
    size: int
    modified: int
    changed: int  # unlike `modified`, `cp -p` cannot set this back


class ServedModel:
    """`classifier` is always a whole model that has answered a test record. A reload replaces it in one step."""

    def __init__(self, path: str, request: Request) -> None:
        self.request = request
        self._path = path
        self._tried = self._seen = self._version()
        self._reloads = 0
        self._reload_error: str | None = None
        self._use(self._load())

    def health(self) -> dict[str, Any]:
        classifier = self.classifier
        return {
            "status": "ok",
            "model": classifier.kind,
            "labels": classifier.labels,
            "loaded": self._loaded,
            "reloads": self._reloads,
            "reload_error": self._reload_error,
        }

    def watch(self) -> NoReturn:
        """Follow the file for as long as the process lives. Run this on a thread of its own."""
        while True:
            time.sleep(CHECK_SECONDS)
            self.refresh()

    def refresh(self) -> None:
        """Load the file if it is new and has not changed since the last call, which shows that its writer is done."""
        before, self._seen = self._seen, self._version()
        if self._seen != before or self._seen == self._tried:
            return
        self._tried = self._seen
        try:
            if self._seen is None:
                raise NepError(f"{self._path}: the file is gone.")
            classifier = self._load()
        except Exception as error:  # whatever is wrong with the new file, the old model still works
            cause = str(error) if isinstance(error, NepError) else f"{self._path}: loading failed with {error!r}."
            if self._version() == self._tried and cause != self._reload_error:
                self._reload_error = cause
                log.warning(f"keeping the old model. {cause}")
        else:
            if self._version() == self._tried:  # otherwise it may be a mix of two files
                self._use(classifier)
                self._reloads += 1
                log.info(f"reloaded {self._path}: {classifier}")
        gc.collect()  # a network has cycles, which would keep the old weights in memory

    def _use(self, classifier: Classifier) -> None:
        self.classifier = classifier
        self._loaded = datetime.now(UTC).isoformat(timespec="seconds")
        self._reload_error = None

    def _load(self) -> Classifier:
        """The test record shows that the model suits the options, and does the slow first-time work."""
        classifier = load_classifier(self._path, self.request.device)
        predictor, records = Predictor(classifier, self.request), [{"text": "नेपाल news"}]
        list(predictor.answer(records, predictor.inputs(records)))
        return classifier

    def _version(self) -> _FileVersion | None:
        """None unless the path leads to a plain file. A pipe cannot be read twice."""
        try:
            status = os.stat(self._path)
        except OSError:
            return None
        if self._path == STDIN or not stat.S_ISREG(status.st_mode):
            return None
        return _FileVersion(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
