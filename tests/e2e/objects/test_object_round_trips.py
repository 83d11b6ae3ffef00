"""What azconn writes, Microsoft's SDKs read, and the other way round."""

import gzip
import hashlib
import sys

import pytest
from azure.storage.blob import ContentSettings
from object_store import BLOCK, MIB, Store, noise

from harness import start_azurite

SIZES = pytest.mark.parametrize("size", [0, 1, BLOCK, BLOCK + 1])

# A child inherits its parent's peak, so the measuring parent must be small, unlike pytest.
PRINT_PEAK_KIB = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // (1024 if sys.platform == "darwin" else 1))
"""


@SIZES
def test_the_sdk_reads_what_was_put(store, size):
    data = noise(size)
    summary = store.put("from/file", store.file("in", data)).summary
    store.put("from/stdin", "-", input=data)
    assert store.names() == ["from/file", "from/stdin"]
    assert store.read("from/file") == data == store.read("from/stdin")
    assert (summary["size"], summary["etag"]) == (size, store.properties("from/file").etag)


@SIZES
def test_get_reads_what_the_sdk_wrote(store, size):
    data = noise(size)
    store.write("a", data)
    assert store.get("a", "out").summary["size"] == size
    assert (store.directory / "out").read_bytes() == data == store.get("a", "-").stdout
    assert store.files() == ["out"]


@pytest.fixture(params=["blob", "adls"])
def roomy_store(request, azconn, intercept):
    """On a server of its own, which gives the memory back afterwards."""
    if request.param == "adls":
        yield request.getfixturevalue("lake")
        return
    with start_azurite() as server:
        server.blobs.create_container("large")
        yield Store("blob", server, "large", azconn, intercept)


def test_a_gibibyte_round_trips_in_under_64_mib(roomy_store):
    store, path = roomy_store, roomy_store.directory / "large"
    filler, expected = noise(MIB - 8), hashlib.sha256()
    with path.open("wb") as file:
        for index in range(1024):
            piece = index.to_bytes(8) + filler
            file.write(piece)
            expected.update(piece)
    store.cli = store.cli.under(sys.executable, "-S", "-c", PRINT_PEAK_KIB)

    put_peak = int(store.put("large", path).text)
    path.unlink()
    seen_by_sdk = hashlib.sha256()
    for chunk in store.download("large").chunks():
        seen_by_sdk.update(chunk)
    assert seen_by_sdk.digest() == expected.digest()

    get_peak = int(store.get("large", path).text)
    with path.open("rb") as file:
        assert hashlib.file_digest(file, "sha256").digest() == expected.digest()
    path.unlink()
    print(f"peak resident KiB: put {put_peak}, get {get_peak}")
    assert max(put_peak, get_peak) < 64 * 1024


@pytest.mark.parametrize("size", [1, BLOCK + 1])
def test_content_type_and_metadata_are_stored(store, size):
    flags = ["--content-type", "text/csv; charset=utf-8", "--metadata", "k1=a=b, c", "--metadata", "K_=two"]
    store.put("a", "-", *flags, input=noise(size))
    stored = store.properties("a")
    assert stored.content_settings.content_type == "text/csv; charset=utf-8"
    assert stored.metadata.pop("azconn_write_id")
    assert stored.metadata == {"k1": "a=b, c", "k_": "two"}
    [shown] = store.blob("stat", "a").lines
    assert (shown["size"], shown["etag"], shown["metadata"]) == (size, stored.etag, stored.metadata)
    assert shown["content_type"] == "text/csv; charset=utf-8"


def test_a_blob_labelled_gzip_is_not_decompressed(blobs):
    packed = gzip.compress(noise(MIB).hex().encode(), 1)
    blobs.write("a.gz", packed, content_settings=ContentSettings(content_encoding="gzip"))
    blobs.get("a.gz", "out")
    assert (blobs.directory / "out").read_bytes() == packed == blobs.get("a.gz", "-").stdout


@pytest.mark.parametrize("limit", [0, 1, 300_000, MIB, MIB + 1])
def test_a_limit_gives_the_first_bytes(store, limit):
    data = noise(MIB)
    store.write("a", data)
    assert store.get("a", "out", "--limit", limit).summary["size"] == min(limit, MIB)
    assert (store.directory / "out").read_bytes() == data[:limit]
    assert store.get("a", "-", "--limit", limit).stdout == data[:limit]
