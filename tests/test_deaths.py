"""However a stage dies, the next one does not take that for the end of its input."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from subprocess import PIPE

import pytest
from helpers import NEP, NEWS, SAMPLES, TIMEOUT, assert_fails, call, parse, shell, texts


def heed_ctrl_c():  # a shell's background jobs inherit it ignored
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.fixture
def start():
    """Start nep in a process group of its own."""
    processes = []

    def start(*args, **streams):
        streams = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE} | streams
        command = [*NEP, *map(str, args)]
        processes.append(subprocess.Popen(command, bufsize=0, process_group=0, preexec_fn=heed_ctrl_c, **streams))
        return processes[-1]

    yield start
    for process in processes:
        with process, suppress(ProcessLookupError):
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGUSR1, signal.SIGINT])
def test_a_signal_to_the_whole_group_marks_the_stream_once(start, number):
    process = start("clean")
    process.stdin.write(texts("a"))
    process.stdout.readline()
    os.killpg(process.pid, number)
    assert parse(process.stdout.read()) == [{"_nep": {"failed": "nep clean"}}]
    assert (process.wait(TIMEOUT), process.stderr.read()) == (-number, b"")


@pytest.mark.parametrize("options", [[], ["--skip-bad"]])
def test_a_kill_in_the_middle_of_a_line_is_named_as_a_failure(start, tmp_path, options):
    (tmp_path / "in").write_bytes(NEWS * 8)
    process = start("clean", tmp_path / "in")
    first = process.stdout.read(10)
    process.kill()
    result = call("train", *options, input=first + process.stdout.read(), check=False)
    assert_fails(result, 1, "nep clean", "incomplete")


def test_a_named_pipe_is_watched_too(start, tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    process = start("clean", "-o", fifo)
    with open(fifo, "rb") as reading:
        process.stdin.write(texts("a"))
        reading.readline()
        process.kill()
        assert parse(reading.read()) == [{"_nep": {"failed": "nep clean"}}]


def test_the_pipe_is_closed_by_the_time_nep_has_ended(start):
    process = start("clean", stdin=subprocess.DEVNULL)
    assert process.wait(TIMEOUT) == 0
    os.set_blocking(process.stdout.fileno(), False)
    assert process.stdout.read() == b""


def test_a_report_misses_no_failed_eval_but_a_history_stays_readable(tmp_path):
    (tmp_path / "p").write_text('{"label": "a", "pred": "b"}\n')
    script = "{ nep eval p; nep eval absent 2>/dev/null; } | nep report"
    assert_fails(shell(script, cwd=tmp_path, check=False), 1, "nep eval", "incomplete")
    script = "{ nep eval absent >> history; nep eval p --require accuracy=1 | cat >> history; } 2>/dev/null"
    assert len(parse(shell(f"{script}; cat history", cwd=tmp_path).stdout)) == 1


@pytest.mark.parametrize("kill", [lambda pid: os.kill(pid, signal.SIGKILL), lambda pid: os.killpg(pid, signal.SIGINT)])
def test_a_sweep_takes_its_workers_with_it_in_silence(start, kill):
    costs = ",".join(map(str, range(1, 500)))
    process = start("sweep", "-q", "-j", 2, "--grid", f"cost={costs}", SAMPLES / "news.jsonl")
    process.stdout.readline()
    kill(process.pid)
    output, errors = process.communicate(timeout=TIMEOUT)
    assert output.splitlines()[-1] == b'{"_nep":{"failed":"nep sweep"}}'
    assert errors == b""


@pytest.mark.parametrize("module", ["click", "numpy"])
@pytest.mark.parametrize("place", ["interrupt()", "Interrupting()"])
def test_ctrl_c_during_an_import_or_in_a_destructor_is_silent(module, place):
    script = f"""if True:
        import os, signal, sys, time
        def interrupt(*_):
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep({TIMEOUT})
        class Interrupting:
            __del__ = interrupt
        class Finder:
            def find_spec(self, name, *_):
                if name == "{module}":
                    {place}
                    time.sleep({TIMEOUT})
        sys.meta_path.insert(0, Finder())
        from nepcli.cli.main import main
        main()"""
    command = [sys.executable, "-c", script, "clean"]
    result = subprocess.run(command, input=b"", capture_output=True, preexec_fn=heed_ctrl_c, timeout=TIMEOUT)
    assert (result.returncode, result.stderr) == (-signal.SIGINT, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs Linux's /dev/full")
@pytest.mark.parametrize("words", ["--help", "--version", "clean --help", "completion bash"])
def test_help_to_a_full_disk_is_one_line(words):
    result = shell(f"nep {words} > /dev/full", check=False)
    assert_fails(result, 1, "No space")
    assert len(result.stderr.splitlines()) == 1
