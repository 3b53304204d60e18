"""Input past a limit is refused before it fills memory, and large input within the limits is read."""

import gzip
import io
import struct
import sys
import zipfile
import zlib

import pytest
from helpers import assert_fails, call, jsonl, parse, shell, texts

from nepcli import parallel
from nepcli.streams import limits

MIB = 1 << 20
capped = pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the data segment")


def under_cap(script, input=b""):
    """Thread stacks and pools count towards the cap, so their number must not follow the machine's cores."""
    threads = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}
    return shell(f"ulimit -d {600 << 10}; {script} --jobs 1", input, check=False, env=threads, pipefail=False)


def zip_of_zeros(declared):
    """A member that unpacks to 1 GiB, whatever its entry declares."""
    packer = zlib.compressobj(wbits=-15)
    block = packer.compress(bytes(MIB)) + packer.flush(zlib.Z_FULL_FLUSH)
    with zipfile.ZipFile(result := io.BytesIO(), "w") as archive:
        archive.writestr("nep.npy", block * 1024 + packer.flush())
    data = bytearray(result.getvalue())
    entry = data.rindex(b"PK\x01\x02")
    struct.pack_into("<H", data, entry + 10, zipfile.ZIP_DEFLATED)
    struct.pack_into("<I", data, entry + 24, declared)
    return bytes(data)


@capped
def test_an_endless_line():
    assert_fails(under_cap("nep clean /dev/zero --skip-bad"), 1, "line 1", "64 MiB")


@capped
@pytest.mark.parametrize("opener", [b"[", b'{"a":'])
def test_endless_nesting(opener):
    assert_fails(under_cap("nep clean", b'{"text": "a", "x": ' + opener * MIB), 1, "line 1", "nested")


@capped
@pytest.mark.parametrize("command", ["train", "eval"])
def test_a_label_for_every_row(command):
    data = jsonl({"text": f"w{number}", "label": number, "pred": number} for number in range(30_000))
    assert_fails(under_cap(f"nep {command}", data), 1, "5,000", "an id")


@capped
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: zip_of_zeros(1024 * MIB), "limit"),
        (lambda: zip_of_zeros(100), "damaged"),
        (lambda: gzip.compress(b"PK\x03\x04") + gzip.compress(bytes(MIB)) * 1024, "limit"),
    ],
    ids=["zip", "zip that lies", "gzip"],
)
def test_an_archive_that_unpacks_to_too_much(make, cause):
    assert_fails(under_cap("nep eval", make()), 1, cause)


@pytest.mark.parametrize(("opener", "closer"), [(b"[", b"]"), (b'{"a":', b"}")])
def test_the_depth_limit_is_exact(opener, closer):
    def nested(depth):
        return b'{"text": "a", "x": ' + opener * (depth - 1) + b"1" + closer * (depth - 1) + b"}"

    call("clean", input=nested(limits.JSON_DEPTH))
    assert_fails(call("clean", input=nested(limits.JSON_DEPTH + 1), check=False), 1, "nested")


def test_brackets_in_text_are_not_nesting():
    call("clean", input=texts("[{" * 500))


@pytest.mark.parametrize(
    ("start", "unit"),
    [
        ("", "कखग"),
        ("a", "\u0301\u0323"),
        ("क", "\u0902\u093e\u0901\u093f"),
        ("", "<a b"),
        ("<a ", 'b="'),
        ("", "<!--"),
        ("<!--", "a-"),
        ("", "<script><style>"),
        ("&", "amp;"),
        ("क", " |"),
        ("", "1."),
    ],
)
def test_a_million_awkward_characters(model, start, unit):
    """Anything quadratic would not finish."""
    assert len(parse(call("predict", model, input=texts(start + unit * (10**6 // len(unit)))).stdout)) == 1


def test_threads_within_threads_keep_to_jobs():
    with parallel.limited_to(4):
        assert list(parallel.thread_map(lambda _: parallel.jobs(), range(3), ahead=1)) == [2, 2, 2]
        assert list(parallel.thread_map(lambda _: parallel.jobs(), range(3))) == [1, 1, 1]
        assert parallel.jobs() == 4
