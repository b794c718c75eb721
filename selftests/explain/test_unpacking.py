import bz2
import gzip
import io
import lzma
import random
import tarfile
import zipfile
from functools import partial

import pytest

from trtllm_gate.explain import unpacking
from trtllm_gate.explain.analysis import analyse

LOG = "café\nValueError: Prompt length (9) exceeds maximum input length (1)\n"


def zipped(*members, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for number, data in enumerate(members):
            archive.writestr(f"job/{number}.txt", data)
    return file.getvalue()


def tarred(data):
    file, member = io.BytesIO(), tarfile.TarInfo("a.log")
    member.size = len(data)
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


PACKINGS = {
    "gzip": gzip.compress,
    "xz": lzma.compress,
    "bz2": partial(bz2.compress, compresslevel=1),
    "zip": zipped,
    "stored zip": partial(zipped, method=zipfile.ZIP_STORED),
    "bzip2 zip": partial(zipped, method=zipfile.ZIP_BZIP2),
    "lzma zip": partial(zipped, method=zipfile.ZIP_LZMA),
    "tar": tarred,
    "gzip in zip": lambda data: zipped(gzip.compress(data)),
}


def read(data):
    return analyse(io.BytesIO(data))


@pytest.mark.parametrize("pack", [bytes, *PACKINGS.values()], ids=["plain", *PACKINGS])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1", "utf-16", "utf-16-le", "utf-16-be"])
def test_any_packing_of_any_encoding(pack, encoding):
    analysis = read(pack(LOG.encode(encoding)))
    assert (analysis.first_error.line, analysis.first_error.text) == (2, LOG.split("\n")[1])
    assert [finding.id for finding in analysis.findings] == ["prompt-length"]
    assert analysis.unread == []


@pytest.mark.parametrize("name", [name for name in PACKINGS if name != "bzip2 zip"])
def test_what_precedes_a_cut_is_read(name):
    # bzip2 gives nothing of a block that is cut, and its smallest block is 100 kB.
    data = PACKINGS[name](f"{LOG}{random.Random(0).randbytes(80_000).hex()}".encode())
    analysis = read(data[: len(data) * 3 // 4])
    assert analysis.first_error.line == 2
    assert "cut short" in analysis.unread[0]


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_cut_zip_that_was_written_as_a_stream(method):
    class Pipe(io.BytesIO):
        def seek(self, *where):
            raise OSError("a pipe cannot seek")

    pipe = Pipe()
    with zipfile.ZipFile(pipe, "w", method) as archive:
        archive.writestr("a.log", LOG)
    assert read(pipe.getvalue()[:-30]).first_error.line == 2


def test_the_real_error_of_an_archive_outranks_an_earlier_wrapper():
    analysis = read(zipped("##[error]Process completed with exit code 1.", "fine", LOG, LOG))
    assert analysis.first_error.file == "job/2.txt"
    assert list(analysis.findings.values()) == ["job/2.txt"]


@pytest.mark.parametrize("name", PACKINGS)
def test_expansion_is_bounded(monkeypatch, name):
    monkeypatch.setattr(unpacking, "_FREE_EXPANSION", 50_000)
    monkeypatch.setattr(unpacking, "_RATIO", 0)
    analysis = read(PACKINGS[name](LOG.encode() + bytes(200_000) + b"Segmentation fault"))
    assert [finding.id for finding in analysis.findings] == ["prompt-length"]
    assert "expands too far" in analysis.unread[0]


def test_what_cannot_be_unpacked_is_named():
    nested = LOG.encode()
    for _ in range(6):
        nested = gzip.compress(nested)
    encrypted = bytearray(zipped(LOG))
    encrypted[6] |= 1
    assert "nested too deeply" in read(nested).unread[0]
    assert "is encrypted" in read(encrypted).unread[0]
    assert "zstd" in read(b"\x28\xb5\x2f\xfd\0").unread[0]


def test_the_zeros_that_log_rotation_leaves():
    assert read(bytes(999) + b"ValueError: x").first_error.text == "ValueError: x"


@pytest.mark.parametrize("name", PACKINGS)
def test_no_damaged_byte_raises(name):
    data = PACKINGS[name](LOG.encode())
    results = [read(data[:at] + b"\xff" + data[at + 1 :]) for at in range(len(data))]
    assert any(result.unread for result in results)
