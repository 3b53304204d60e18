"""Every command as a process: pipes, signals, terminals and output files."""

import gzip
import os
import pty
import resource
import select
import shlex
import signal
import stat
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from itertools import islice
from subprocess import PIPE

import pytest
from helpers import NEP, NEWS, TEST, TIMEOUT, assert_fails, call, parse, run, shell, texts

from nepcli.streams import records
from nepcli.streams.sources import Sources

FILTERS = ["clean", "tokenize", "predict"]
filters = pytest.mark.parametrize("command", FILTERS, indirect=True)
DATA = TEST.replace(b'"label":', '"pred": "अर्थ", "label":'.encode())  # every command accepts these
FIRST = DATA.splitlines(keepends=True)[0]


@pytest.fixture(params=[*FILTERS, "vectorize", "train", "eval"])
def command(request, model):
    return ["predict", str(model)] if request.param == "predict" else [request.param]


@contextmanager
def started(*args, **streams):
    def heed_signals():  # a shell's background jobs, and nohup's, inherit them ignored
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)

    streams = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE} | streams
    with subprocess.Popen([*NEP, *map(str, args)], bufsize=0, preexec_fn=heed_signals, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def answer(process, line):
    """Send one record, keep the pipe open, and wait for what comes back."""
    process.stdin.write(line)
    assert select.select([process.stdout], [], [], TIMEOUT)[0]
    return parse(process.stdout.readline())[0]


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_the_whole_pipeline():
    script = """
        cat "$SAMPLES/news.jsonl" | nep clean | nep tokenize | nep vectorize | nep train |
            nep predict - "$SAMPLES/test.jsonl" | nep eval"""
    (metrics,) = parse(shell(script).stdout)
    assert metrics["n"] == len(parse(TEST)) and metrics["accuracy"] > 0.8


def test_predict_opens_its_input_only_after_the_model(tmp_path, model):
    with started("predict", "-", tmp_path / "today.jsonl") as process:
        process.stdin.write(model.read_bytes()[:-1])  # more than a pipe holds, so nep is reading by now
        (tmp_path / "today.jsonl").write_bytes(TEST)
        output, _ = process.communicate(model.read_bytes()[-1:], TIMEOUT)
    assert len(parse(output)) == len(parse(TEST))


def test_quiet_and_an_old_locale(command):
    result = run(*command, "-q", input=DATA, env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONIOENCODING": "cp1252"})
    assert result.stderr == b""
    assert command == ["train"] or result.stdout == call(*command, input=DATA).stdout


def test_messages_are_utf8_in_any_locale():
    result = run("clean", input='{"पाठ": 1}'.encode(), check=False, env={"LC_ALL": "C", "PYTHONIOENCODING": "cp1252"})
    assert_fails(result, 1, "पाठ")


def test_a_closed_pipe_is_quiet(command):
    with started(*command, "-q") as process:
        process.stdout.close()
        process.stdin.write(DATA)
        process.stdin.close()
        assert (process.stderr.read(), process.wait(TIMEOUT)) == (b"", -signal.SIGPIPE)


def test_pipes_left_non_blocking_by_a_parent():
    def unblock():
        os.set_blocking(0, False)
        os.set_blocking(1, False)

    with subprocess.Popen([*NEP, "clean"], bufsize=0, stdin=PIPE, stdout=PIPE, preexec_fn=unblock) as process:
        assert answer(process, texts("A"))["text"] == "a"
        assert process.communicate(NEWS * 4, TIMEOUT)[0] == call("clean", input=NEWS * 4).stdout


@filters
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_slow_producer_is_answered_and_a_signal_marks_the_stream(command, number):
    with started(*command) as process:
        assert [answer(process, texts(text))["text"] for text in ("एक", "दुई")] == ["एक", "दुई"]
        process.send_signal(number)
        assert (process.wait(TIMEOUT), process.stderr.read()) == (-number, b"")
        rest = process.stdout.read()
    assert_fails(call("vectorize", "--skip-bad", input=DATA + rest, check=False), 1, f"nep {command[0]}", "incomplete")


def test_a_signal_in_the_middle_of_a_line_marks_the_stream_too(tmp_path):
    (tmp_path / "in").write_bytes(NEWS * 8)
    with started("clean", tmp_path / "in") as process:
        first = process.stdout.read(10)
        process.terminate()
        output = first + process.stdout.read()
    assert_fails(call("train", "--skip-bad", input=output, check=False), 1, "incomplete")


def test_a_failure_reaches_the_end_of_a_pipe_without_pipefail(command):
    script = f"nep clean 2>/dev/null | nep {shlex.join(command)} --skip-bad"
    result = shell(script, input=DATA + b'{"text":\n' + DATA, check=False, pipefail=False)
    assert_fails(result, 1, "nep clean", "incomplete")
    if command[0] in (*FILTERS, "vectorize", "eval"):
        assert parse(result.stdout)[-1] == {"_nep": {"failed": f"nep {command[0]}"}}
    else:
        assert result.stdout == b""


@pytest.mark.parametrize("mistake", ["clean --drop x", "clean --no-such-option", "split"])
def test_bad_usage_reaches_the_end_of_a_pipe_without_pipefail(mistake):
    script = f"{{ nep clean; nep {mistake} 2>/dev/null; }} | nep train -q"
    assert_fails(shell(script, input=DATA, check=False, pipefail=False), 1, "incomplete")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_leaves_the_old_output(command, tmp_path, number):
    (out := tmp_path / "out").write_bytes(b"old")
    with started(*command, "-o", out) as process:
        process.stdin.write(DATA)
        wait_until(lambda: len(os.listdir(tmp_path)) > 1)
        process.send_signal(number)
        assert (process.wait(TIMEOUT), process.stderr.read()) == (-number, b"")
    assert out.read_bytes() == b"old"
    assert number == signal.SIGKILL or os.listdir(tmp_path) == ["out"]


@pytest.mark.parametrize("name", ["out", "out.gz"])
def test_a_full_disk_leaves_the_old_output(command, tmp_path, name):
    (out := tmp_path / name).write_bytes(b"old")
    result = subprocess.run(
        [*NEP, *command, "-q", "-o", out],
        input=DATA,
        capture_output=True,
        timeout=TIMEOUT,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert_fails(result, 1, f"{name}: cannot write")
    assert len(result.stderr.splitlines()) == 1
    assert out.read_bytes() == b"old" and os.listdir(tmp_path) == [name]


def test_bad_data_leaves_the_old_output(command, tmp_path):
    (out := tmp_path / "out").write_bytes(b"old")
    assert_fails(call(*command, "-o", out, input=DATA + b"{\n", check=False), 1, "line 61")
    assert out.read_bytes() == b"old" and os.listdir(tmp_path) == ["out"]


def test_output_goes_through_a_symlink_and_keeps_permissions(command, tmp_path):
    (real := tmp_path / "real").write_bytes(b"old")
    real.chmod(0o640)
    (link := tmp_path / "link").symlink_to("real")
    assert call(*command, "-o", link, input=DATA).stdout == b""
    assert link.is_symlink() and real.stat().st_size > 100 and stat.S_IMODE(real.stat().st_mode) == 0o640


def test_output_to_a_fifo(command, tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    with subprocess.Popen(["wc", "-c", fifo], stdout=PIPE) as reader:
        try:
            call(*command, "-o", fifo, input=DATA)
            assert int(reader.communicate(timeout=TIMEOUT)[0].split()[0]) > 100 and fifo.is_fifo()
        finally:
            reader.kill()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs Linux's /dev/full")
def test_output_to_a_full_device(command):
    assert_fails(call(*command, "-o", "/dev/full", input=DATA, check=False), 1, "/dev/full", "No space")


@pytest.mark.parametrize("path", ["absent/out", "file/out", "folder", "absent/", "loop"])
def test_an_impossible_output_is_named(command, tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    os.mkdir("folder")
    os.symlink("loop", "loop")
    assert_fails(call(*command, "-o", path, input=DATA, check=False), 1, f"{path}: cannot write")
    assert sorted(os.listdir()) == ["file", "folder", "loop"]


def test_an_empty_output_path(command):
    assert_fails(call(*command, "-o", "", input=DATA, check=False), 2, "empty")


def test_only_a_filter_may_replace_its_input(command, tmp_path):
    (path := tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(DATA))
    result = call(*command, path, "-o", path, check=False)
    if command[0] in FILTERS:
        assert gzip.decompress(path.read_bytes()) == call(*command, input=DATA).stdout
    else:
        assert_fails(result, 2, "overwrite")
        assert gzip.decompress(path.read_bytes()) == DATA


def test_appending_to_the_input_is_refused(tmp_path):
    (tmp_path / "a").write_bytes(DATA)
    assert_fails(shell("nep clean a >> a", cwd=tmp_path, check=False), 2, "overwrite")


def test_a_terminal_gets_text_and_never_binary(command):
    ours, theirs = pty.openpty()
    with started(*command, stdout=theirs) as process, open(ours, "rb", buffering=0) as terminal:
        os.close(theirs)
        with suppress(BrokenPipeError):
            process.stdin.write(FIRST)
        process.stdin.close()
        shown = b""
        with suppress(OSError):  # how Linux ends a terminal
            while data := terminal.read(4096):
                shown += data
        status, message = process.wait(TIMEOUT), process.stderr.read()
    if command[0] in ("vectorize", "train"):
        assert (status, shown) == (2, b"") and b"-o FILE" in message
    else:
        assert status == 0 and "अर्थ" in shown.decode() and shown.startswith(b"{") == (command != ["eval"])


def test_a_command_does_not_wait_on_a_terminal_unasked():
    ours, theirs = pty.openpty()
    with open(ours), open(theirs), started("clean", stdin=theirs) as process:
        assert process.wait(TIMEOUT) == 2 and b"no input" in process.stderr.read()


def loaded_by(*args):
    command = [sys.executable, "-X", "importtime", *NEP[1:], *map(str, args)]
    lines = subprocess.run(command, input=DATA, capture_output=True, check=True, timeout=TIMEOUT).stderr.splitlines()
    return {line.decode().rpartition("|")[2].strip().partition(".")[0] for line in lines}


def test_help_loads_no_heavy_library():
    loaded = loaded_by("--help")  # which imports every command, for its summary
    assert "click" in loaded and not loaded & {"numpy", "scipy", "pyarrow", "sklearn", "keras", "tensorflow"}


def test_the_default_model_predicts_without_the_training_libraries(model):
    assert not loaded_by("predict", model) & {"sklearn", "keras", "tensorflow"}


def test_libraries_are_kept_from_loading_what_nep_never_uses(model, tmp_path):
    (tmp_path / "pandas.py").write_text("raise SystemExit('pandas was imported')")
    env = {"PYTHONPATH": str(tmp_path), "PYTHONPROFILEIMPORTTIME": "1"}
    imports = run("predict", model, input=DATA, env=env).stderr
    assert b"scipy.sparse" in imports and b"numpy.f2py.crackfortran" not in imports


def test_a_producer_that_pauses_just_after_a_full_block_is_answered(monkeypatch):
    monkeypatch.setattr(records, "BLOCK_BYTES", len(FIRST))
    monkeypatch.setattr(records, "MAX_BATCH_RECORDS", 1)
    reading, writing = os.pipe()
    with open(reading), open(writing, "wb", buffering=0) as producer:
        producer.write(FIRST * 3)
        answers = records.RecordReader(Sources([f"/dev/fd/{reading}"])).process(id, len, size=1 << 20)
        guard = threading.Timer(TIMEOUT, producer.close)
        guard.start()
        try:
            assert list(islice(answers, 3)) == [1, 1, 1] and not producer.closed
        finally:
            guard.cancel()
