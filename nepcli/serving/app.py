"""The web application: its two routes, and the limits that keep one client from harming the others."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from http import HTTPStatus

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from nepcli.serving.batching import RequestBatcher
from nepcli.serving.bodies import Body, Refused, Reply
from nepcli.serving.hosts import AllowedHosts
from nepcli.serving.model import ServedModel
from nepcli.streams import jsonl

TRANSFER_SECONDS = 60  # for a client to send its request, and again to read the reply
SMALL_BYTES = 128 << 10  # a request up to this size is taken even when the server is full
HELD_REQUESTS = 8  # the server is full when it holds the bytes of this many requests of the largest size


def create_app(model: ServedModel, hosts: AllowedHosts, most_bytes: int) -> Starlette:
    async def health(request: Request) -> Response:
        try:
            _check_host(request, hosts)
        except Refused as error:
            return _response(Reply.of_error(error, error.status))
        return _response(Reply(jsonl.encode_lines([model.health()])))

    routes = [Route("/predict", _Predict(model, hosts, most_bytes), methods=["POST"]), Route("/health", health)]
    return Starlette(routes=routes, exception_handlers={HTTPException: _no_such_route})


async def _no_such_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return _response(Reply.of_error("this server has POST /predict and GET /health.", error.status_code), error.headers)


def _response(reply: Reply, headers: Mapping[str, str] | None = None) -> Response:
    return Response(reply.data, int(reply.status), headers, reply.content_type)


def _check_host(request: Request, hosts: AllowedHosts) -> None:
    hosts.check(request.headers.get("host"), request.headers.get("origin"))


class _Predict:
    """POST /predict. It sends the reply itself, so that it can count the bytes until the client has read them."""

    def __init__(self, model: ServedModel, hosts: AllowedHosts, most_bytes: int) -> None:
        self._batcher = RequestBatcher(model)
        self._hosts = hosts
        self._most_bytes = most_bytes
        self._held = 0  # the bytes of all requests and replies that are in memory

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        chunks = request.stream()
        with suppress(ClientDisconnect, TimeoutError):
            try:
                self._check_headers(request)
                reply = await self._answer(chunks, request.headers.get("content-type", ""))
            except Refused as error:
                reply = Reply.of_error(error, error.status)
            self._held += len(reply.data)
            try:
                async with asyncio.timeout(TRANSFER_SECONDS):
                    await _send(reply, send, chunks)
            finally:
                self._held -= len(reply.data)

    def _check_headers(self, request: Request) -> None:
        _check_host(request, self._hosts)
        if request.headers.get("content-encoding", "identity") != "identity":
            raise Refused("the request is compressed. Send it as plain JSON.", HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
        self._check_size(int(request.headers.get("content-length", 0)))

    def _check_size(self, size: int) -> None:
        if size > self._most_bytes:
            raise Refused(
                f"the request is larger than {self._most_bytes >> 20} MiB, which is the limit. "
                "Send fewer records at a time, or start nep serve with a higher --max-request-size.",
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
            )

    async def _answer(self, chunks: AsyncIterator[bytes], content_type: str) -> Reply:
        parts, size = [], 0
        try:
            async with asyncio.timeout(TRANSFER_SECONDS):
                async for chunk in chunks:
                    parts.append(chunk)
                    size += len(chunk)
                    self._held += len(chunk)
                    self._check_size(size)
                    if size > SMALL_BYTES and self._held > HELD_REQUESTS * self._most_bytes:
                        raise Refused(
                            "the server is busy with other large requests. Send this one again in a moment.",
                            HTTPStatus.TOO_MANY_REQUESTS,
                        )
            parts = [b"".join(parts)]  # this frees the chunks
            return await self._batcher.answer(Body(parts[0], content_type))
        except TimeoutError:
            cause = f"the request did not arrive within {TRANSFER_SECONDS} seconds. Send it again."
            raise Refused(cause, HTTPStatus.REQUEST_TIMEOUT) from None
        finally:
            self._held -= size


async def _send(reply: Reply, send: Send, unread: AsyncIterator[bytes]) -> None:
    await send({"type": "http.response.start", "status": int(reply.status), "headers": _response(reply).raw_headers})
    for start in range(0, len(reply.data), SMALL_BYTES):  # in parts, since `send` waits for a slow reader between them
        await send({"type": "http.response.body", "body": reply.data[start : start + SMALL_BYTES], "more_body": True})
    # Many clients read no reply until they have sent everything. Closing now would hide the cause from them.
    async for _ in unread:
        pass
    await send({"type": "http.response.body"})
