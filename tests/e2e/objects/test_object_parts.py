"""A part of an object, and one level of a listing."""

import pytest
from object_store import MIB, content, noise, range_start, step

from harness import azure_error

DATA = noise(3 * MIB)


@pytest.mark.parametrize(
    ("offset", "limit"), [(1, 1), (7, None), (MIB + 1, MIB), (3 * MIB - 2, 9), (3 * MIB, None)]
)
def test_a_get_takes_a_range(store, offset, limit):
    store.write("a", DATA)
    wanted = DATA[offset:][:limit]
    flags = ["--offset", offset, *(["--limit", limit] if limit else [])]
    assert store.get("a", "file", *flags).summary["size"] == len(wanted)
    assert (store.directory / "file").read_bytes() == wanted
    assert store.get("a", "-", *flags).stdout == wanted


def test_a_range_that_cannot_be_obeyed_is_refused(store):
    store.write("a", b"hello")
    assert "past the end" in store.get("a", "file", "--offset", 6, how="fails").stderr
    assert "--offset" in store.get("a", "file", "--offset", 1, "--delete", how="fails").stderr
    assert (store.files(), store.names()) == ([], ["a"])
    assert content(store.job(step("get-object", name="a", offset=1, limit=3))[0]) == b"ell"


def test_a_range_never_resumes_from_another(blobs):
    blobs.write("a", DATA)
    proxy = blobs.intercept(lambda it: azure_error(400, "Injected") if (range_start(it) or 0) > 1 else None)
    blobs.get("a", "file", "--offset", 1, "--limit", "1M", how="fails")
    assert blobs.logged_bytes("file") > 0
    proxy.handler = None
    blobs.get("a", "file", "--offset", 2, "--limit", "1M")
    assert (blobs.directory / "file").read_bytes() == DATA[2:][:MIB]


@pytest.mark.parametrize("page_size", [None, 1, 2])
def test_one_level_has_a_total_for_each_folder(store, page_size):
    sizes = {"logs/a": 1, "logs/d-x": 2, "logs/d/b": 4, "logs/d/e/c": 8, "logs/d/f": 16, "logs/z": 32}
    for name, size in {**sizes, "logs-old/a": 64}.items():
        store.write(name, b"x" * size)

    def short_pages(request):
        if page_size:
            request.target += f"&maxresults={page_size}"

    # A SAS does not sign the query.
    store.use_sas(store.server.sas(), through=store.interceptor(short_pages))
    result = store.blob("list", "logs", "--one-level")
    assert [(line["kind"], line["name"], line["objects"], line["size"]) for line in result.lines] == [
        ("object", "logs/a", 1, 1),
        ("object", "logs/d-x", 1, 2),
        ("folder", "logs/d/", 3, 28),
        ("object", "logs/z", 1, 32),
    ]
    assert result.summary == {"objects": 6, "size": 63}
