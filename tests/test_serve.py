"""`nep serve`. Every server here is started by the test, on a free port of 127.0.0.1."""

import asyncio
import json
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest
from helpers import NEP, NEWS, TEST, TIMEOUT, assert_fails, call, jsonl, parse, passengers, predict, texts

from nepcli.errors import NepError
from nepcli.pipeline import prediction
from nepcli.pipeline.prediction import load_classifier
from nepcli.pipeline.request import Request
from nepcli.serving import app, batching
from nepcli.serving.bodies import Body, Refused
from nepcli.serving.hosts import AllowedHosts
from nepcli.serving.model import ServedModel

LINES = TEST.splitlines(keepends=True)
OPTIONS = ["--scores", "--top-k", 2, "--explain", 2, "--min-score", 0.6]
MIB = 1 << 20


@contextmanager
def serving(*args):
    words = [*NEP, "serve", "--port", "0", *map(str, args)]
    with subprocess.Popen(
        words, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)
    ) as process:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", process.stderr.readline().decode())[0]
            with httpx.Client(base_url=address, timeout=TIMEOUT, trust_env=False) as client:
                yield process, client
        finally:
            process.kill()


@pytest.fixture(scope="module")
def client(model):
    with serving(model, *OPTIONS, "--max-request-size", 1) as (_, client):
        yield client


@pytest.fixture(scope="module")
def answers(model):
    return predict(model, TEST, *OPTIONS)


@pytest.fixture(scope="module")
def other_model():
    records = [record | {"label": record["label"] == "अर्थ"} for record in parse(NEWS)]
    return call("train", "-m", "nb", input=jsonl(records)).stdout


def replies(model, *bodies, **asked):
    """The status and records of each body, when all are in one batch."""
    found = batching.answer_bodies([Body(body, "") for body in bodies], load_classifier(str(model)), Request(**asked))
    return [(reply.status, parse(reply.data)) for reply in found]


def in_process(model, scenario):
    """Run `scenario(client)` against the application, with no socket between them."""

    async def main():
        application = app.create_app(ServedModel(str(model), Request()), AllowedHosts([], False), MIB)
        async with httpx.AsyncClient(transport=httpx.ASGITransport(application), base_url="http://localhost") as client:
            return await scenario(client)

    return asyncio.run(main())


def test_the_reply_has_the_form_of_the_request_and_the_answers_of_predict(client, answers):
    assert client.post("/predict", content=json.dumps(parse(TEST)[0], indent=2)).json() == answers[0]
    assert client.post("/predict", json=parse(TEST)).json() == answers
    assert client.post("/predict", json=[]).json() == []
    for body, content_type in ((TEST, "application/json"), (LINES[0], "application/jsonl"), (b"", "text/x-ndjson")):
        reply = client.post("/predict", content=body, headers={"content-type": content_type})
        assert parse(reply.content) == answers[: body.count(b"\n")]
        assert reply.headers["content-type"] == "application/x-ndjson"


def test_health(client):
    health = client.get("/health").json()
    assert health["status"] == "ok" and set(health["labels"]) == {record["label"] for record in parse(NEWS)}


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "empty"),
        (b'{\n"text": }', 400, "line 2, column 9"),
        (b'[\n{"text": "a"}\n{"text": "b"}\n]', 400, "line 3, column 1"),
        (b'"words"', 400, "JSON object"),
        (b'{"text": "\xff"}', 400, "UTF-8"),
        (b'[{"text": "a"}, {"title": "b"}]', 400, 'record 2: the record has no "text"'),
        (texts("a") + b"\n{", 400, "line 3: not valid JSON"),
        (b'{"tokens": ["a"]}', 400, "prepared with"),
        (b'{"text": "a", "_nep": {"failed": "nep clean"}}', 400, "incomplete"),
        (b"[" * 100_000, 400, "nested"),
        (texts("") * 10_001, 413, "10,000 records"),
        (texts("a" * 4 * MIB), 413, "1 MiB"),
        ([b"a" * MIB] * 4, 413, "1 MiB"),  # in chunks, with no length given
    ],
    ids=range(13),
)
def test_a_bad_request_gets_its_cause(client, answers, body, status, cause):
    reply = client.post("/predict", content=body, headers={"connection": "close"})
    assert reply.status_code == status and cause in reply.json()["error"]
    assert client.post("/predict", content=LINES[0]).json() == answers[0]


def test_a_wrong_path_method_or_encoding(client):
    packed = client.post("/predict", content=b"a", headers={"content-encoding": "gzip"})
    found = [client.get("/"), client.get("/predict"), packed]
    assert [reply.status_code for reply in found if reply.json()["error"]] == [404, 405, 415]


def test_endless_headers_are_refused(client):
    with (
        socket.create_connection(("127.0.0.1", client.base_url.port), TIMEOUT) as sender,
        pytest.raises(ConnectionError),
    ):
        sender.sendall(b"POST /predict HTTP/1.1\r\nLong: " + b"a" * 32 * MIB)
    assert client.get("/health").status_code == 200


def test_clients_at_the_same_time_get_their_own_answers(client, answers):
    with ThreadPoolExecutor(8) as pool:
        bodies = [body for line in LINES for body in (line, b"{")]
        found = list(pool.map(lambda body: client.post("/predict", content=body), bodies))
    assert [reply.json() for reply in found[::2]] == answers and {reply.status_code for reply in found[1::2]} == {400}


def test_waiting_requests_share_one_call_to_the_model(model, monkeypatch):
    async def together():
        batcher = batching.RequestBatcher(served)
        return await asyncio.gather(*(batcher.answer(Body(line, "")) for line in LINES))

    served, sizes, real = ServedModel(str(model), Request()), [], prediction.answer_records
    monkeypatch.setattr(prediction, "answer_records", lambda *args: sizes.append(len(args[1])) or real(*args))
    assert len(asyncio.run(together())) == len(LINES) and sizes == [len(LINES)]


def test_a_batch_with_too_many_records_is_answered_in_parts(model, monkeypatch):
    monkeypatch.setattr(batching, "MAX_BATCH_RECORDS", 7)
    assert [records[0] for _, records in replies(model, *LINES, b"{")[:-1]] == predict(model, TEST)


def test_a_crash_reaches_only_its_own_request_and_logs_no_text(model, monkeypatch, caplog):
    def crash(classifier, records, *rest):
        if any(record["text"] == "secret" for record in records):
            raise ValueError("secret")
        return real(classifier, records, *rest)

    real = prediction.answer_records
    monkeypatch.setattr(prediction, "answer_records", crash)
    assert [status for status, _ in replies(model, LINES[0], texts("secret"), LINES[1])] == [200, 500, 200]
    assert "ValueError" in caplog.text and "secret" not in caplog.text


def test_report_bad_and_fields(model):
    bodies = b'{"id": 1\n' + LINES[0], b'[{"id": 2}, {"text": "a"}]', b"{}"
    lines, array, alone = replies(model, *bodies, report_bad=True, fields=("id", "pred"))
    assert lines[0] == 200 and [list(record) for record in lines[1]] == [["error"], ["id", "pred"]]
    assert array[0] == 200 and [list(record) for record in array[1][0]] == [["id", "error"], ["pred"]]
    assert alone[0] == 400


def test_columns_are_checked_for_each_request_alone(trained):
    rows = passengers(60, 0)
    model = trained(jsonl(rows), "--columns", "sex,age")
    partly = jsonl([{"sex": "male"}, rows[0]])
    found = replies(model, partly, jsonl([{"sex": "male"}]), jsonl([rows[0] | {"age": "old"}]))
    assert found[0] == (200, predict(model, partly)) and [status for status, _ in found[1:]] == [400, 400]


def test_a_full_server_refuses_large_requests_and_still_answers_small_ones(model):
    async def scenario(client):
        release, arrived = asyncio.Event(), asyncio.Semaphore(0)

        async def unfinished():
            yield b" " * (MIB - 1)
            arrived.release()
            await release.wait()

        slow = [asyncio.create_task(client.post("/predict", content=unfinished())) for _ in range(app.HELD_REQUESTS)]
        for _ in slow:
            await arrived.acquire()
        large = b" " * (MIB // 2) + LINES[0]
        found = [await client.post("/predict", content=body) for body in (large, LINES[0])]
        release.set()
        await asyncio.gather(*slow)
        return [reply.status_code for reply in (*found, await client.post("/predict", content=large))]

    assert in_process(model, scenario) == [429, 200, 200]


def test_a_request_that_never_ends_is_given_up(model, monkeypatch):
    async def endless():
        yield b"{"
        await asyncio.Event().wait()

    monkeypatch.setattr(app, "TRANSFER_SECONDS", 0.2)
    assert in_process(model, lambda client: client.post("/predict", content=endless())).status_code == 408


@pytest.mark.parametrize("headers", [{"host": "news.example"}, {"origin": "https://news.example"}, {"origin": "null"}])
def test_a_page_on_another_site_is_refused(client, headers):
    for reply in (client.post("/predict", content=LINES[0], headers=headers), client.get("/health", headers=headers)):
        assert reply.status_code == 403 and "--allow-host" in reply.json()["error"]


def test_hosts_that_are_allowed():
    for host in ("localhost:8000", "127.0.0.1", "[::1]:8000", "CMS.example:80", None):
        AllowedHosts(["cms.example"], False).check(host, "https://cms.example")
    AllowedHosts([], True).check("nep:8000", "http://nep:8000")
    for host in ("localhost.news.example", "127.0.0.1.news.example", "["):
        with pytest.raises(Refused):
            AllowedHosts(["cms.example"], False).check(host, None)


def test_a_file_that_is_written_slowly_is_loaded_only_when_it_is_whole(model, other_model, tmp_path):
    def settle():
        served.refresh()
        served.refresh()
        return served.health()["model"], served.health()["reload_error"]

    (path := tmp_path / "model.npz").write_bytes(model.read_bytes())
    served = ServedModel(str(path), Request())
    assert settle() == ("linear", None) and not served.health()["reloads"]
    middle = len(other_model) // 2
    for content in (b"", other_model[:middle], other_model[:middle] + bytes(999) + other_model[middle + 999 :]):
        path.write_bytes(content)
        kind, error = settle()
        assert kind == "linear" and str(path) in error
    path.unlink()
    assert "gone" in settle()[1]
    path.write_bytes(other_model)
    assert settle() == ("nb", None) and served.health()["reloads"] == 1


def test_a_model_that_does_not_suit_the_options_is_not_served(trained):
    unvalidated = trained(jsonl([{"text": "a b", "label": 1}, {"text": "c d", "label": 2}]))
    with pytest.raises(NepError, match="--reject-rate"):
        ServedModel(str(unvalidated), Request(reject_rate=0.1))


def test_a_reload_drops_no_request_and_the_log_has_no_text(model, other_model, tmp_path):
    (path := tmp_path / "model.npz").write_bytes(model.read_bytes())
    with serving(path) as (process, client):
        client.post("/predict?secret", json={"text": ["secret"]})
        (tmp_path / "new").write_bytes(other_model)
        (tmp_path / "new").replace(path)
        deadline = time.monotonic() + TIMEOUT
        while type(client.post("/predict", json={"text": "secret सेयर बजार"}).json()["pred"]) is not bool:
            assert time.monotonic() < deadline
        process.terminate()
        (line,) = process.stderr.read().decode().splitlines()
    assert "reloaded" in line and "secret" not in line


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_lets_a_request_finish_and_ends_the_server_quietly(model, number):
    with serving(model) as (process, client), socket.create_connection(("127.0.0.1", client.base_url.port)) as slow:
        slow.sendall(b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(LINES[0]))
        client.get("/health")  # by now the server has the headers above
        process.send_signal(number)
        time.sleep(0.3)
        slow.sendall(LINES[0])
        assert b'"pred"' in slow.makefile("rb").read()
        assert (process.wait(TIMEOUT), process.stderr.read()) == (-number, b"")


def test_what_stops_the_start_is_one_line(model, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert_fails(call("serve", model, "--port", busy.getsockname()[1], check=False), 1, "in use", "--port")
    assert_fails(call("serve", tmp_path / "absent", "--port", 0, check=False), 1, "absent")
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert_fails(call("serve", model, "--port", 0, check=False), 1, "[serve]")
