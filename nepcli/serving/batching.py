"""Requests that wait at the same time are answered together, since much of a call to the model is a fixed cost."""

import asyncio
import logging
import traceback
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus

from nepcli.parallel import jobs, limited_to
from nepcli.pipeline.classifier import Classifier
from nepcli.pipeline.prediction import BATCH_CELLS, Predictor
from nepcli.pipeline.request import Request
from nepcli.serving.bodies import Body, Form, Refused, Reply, read_records
from nepcli.serving.model import ServedModel
from nepcli.streams.records import MAX_BATCH_RECORDS, Record

log = logging.getLogger(__name__)

BATCH_BYTES = 1 << 20  # a larger batch is hardly quicker for each record, and makes every client wait
GATHER_SECONDS = 0.001


class RequestBatcher:
    """The model works on one thread. A batch is whatever came while it was busy, so a lone request never waits.

    Large requests have a queue and a thread of their own, so that they do not hold up the small ones.
    """

    def __init__(self, model: ServedModel) -> None:
        self._small, self._large = _Queue(model), _Queue(model)

    async def answer(self, body: Body) -> Reply:
        return await (self._large if len(body.data) > BATCH_BYTES else self._small).add(body)


class _Queue:
    def __init__(self, model: ServedModel) -> None:
        self._model = model
        self._waiting: deque[tuple[Body, asyncio.Future[Reply]]] = deque()
        self._thread = ThreadPoolExecutor(1)
        self._task: asyncio.Task[None] | None = None

    def add(self, body: Body) -> asyncio.Future[Reply]:
        reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._waiting.append((body, reply))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._answer_all())
        return reply

    async def _answer_all(self) -> None:
        while self._waiting:
            batch, size = [], 0
            while self._waiting and size < BATCH_BYTES:
                batch.append(self._waiting.popleft())
                size += len(batch[-1][0].data)
            bodies, futures = zip(*batch, strict=True)
            replies = await asyncio.get_running_loop().run_in_executor(
                self._thread, answer_bodies, bodies, self._model.classifier, self._model.request
            )
            for future, reply in zip(futures, replies, strict=True):
                if not future.cancelled():
                    future.set_result(reply)
            await self._gather(len(self._waiting) + len(batch))

    async def _gather(self, clients: int) -> None:
        """Wait for the next requests of the clients that were just answered, but only while they keep coming.

        Otherwise busy clients fall into two groups that take turns, and every batch is half as large as it could be.
        """
        seen = -1
        while clients > 1 and seen < len(self._waiting) < clients:
            seen = len(self._waiting)
            await asyncio.sleep(0)  # the replies go out first
            await asyncio.sleep(GATHER_SECONDS)


def answer_bodies(bodies: Sequence[Body], classifier: Classifier, request: Request) -> list[Reply]:
    """A reply for each body. This never raises, and a failure reaches only the request that caused it."""
    try:
        # Starting threads costs a small batch more than they save.
        with limited_to(1 if sum(len(body.data) for body in bodies) < BATCH_BYTES else jobs()):
            return _answer_together(bodies, classifier, request)
    except Exception as error:
        if len(bodies) > 1:
            return [reply for body in bodies for reply in answer_bodies([body], classifier, request)]
        # The message of the error could quote the document, so the log gets only its type and its place.
        place = traceback.extract_tb(error.__traceback__)[-1]
        log.error(f"a request failed with {type(error).__name__} in {place.filename}, line {place.lineno}")
        return [Reply.of_error(f"nep failed on this request: {error!r}", HTTPStatus.INTERNAL_SERVER_ERROR)]


def _answer_together(bodies: Sequence[Body], classifier: Classifier, request: Request) -> list[Reply]:
    most = _most_records(classifier, request)
    replies: dict[int, Reply] = {}
    accepted: dict[int, tuple[list[Record], Form]] = {}
    rows: list[Record] = []
    for number, body in enumerate(bodies):
        predictor = Predictor(classifier, request)  # a new one, so that no check depends on another request
        try:
            accepted[number] = read_records(body, predictor, most, request.report_bad)
            rows += accepted[number][0]
        except Refused as error:
            replies[number] = Reply.of_error(error, error.status)
        if len(rows) >= most or number == len(bodies) - 1:
            list(predictor.answer(rows, predictor.inputs(rows)))
            for place, (records, form) in accepted.items():
                replies[place] = Reply.of_records(request.trimmed(records), form)
            accepted, rows = {}, []
    return [replies[number] for number in range(len(bodies))]


def _most_records(classifier: Classifier, request: Request) -> int:
    """The limit for one request. It is lower when each answer lists hundreds of labels."""
    labels = len(classifier.labels)
    listed = labels * request.scores + min(labels, request.top_k or 0)
    return min(MAX_BATCH_RECORDS, BATCH_CELLS // max(1, listed))
