"""Delete after retrieval: only once the copy is safe, and only the version that was copied."""

import pytest
from object_store import BLOCK, content, noise, once, problem, range_start, step

from harness import RESET, azure_error, wait_until

DATA = noise(BLOCK + 1)


def is_delete(request):
    return request.method == "DELETE"


def test_the_delete_is_sent_after_the_file_is_whole(store):
    store.write("a", DATA)
    copies = []
    store.intercept(once(is_delete, lambda _: copies.append((store.directory / "out").read_bytes())))
    store.get("a", "out", "--delete")
    assert (copies == [DATA], store.names(), store.files()) == (True, [], ["out"])


def test_an_object_that_was_overwritten_meanwhile_is_kept(store):
    store.write("a", b"first")
    store.intercept(once(is_delete, lambda _: store.write("a", b"second")))
    message = store.get("a", "out", "--delete", how="fails").stderr
    assert "changed" in message and "copy is complete and kept" in message
    assert (store.read("a"), (store.directory / "out").read_bytes()) == (b"second", b"first")


def test_a_lost_reply_to_the_delete_is_a_success(store):
    store.write("a", b"x")
    proxy = store.intercept(once(is_delete, lambda request: request.forward() and RESET))
    store.get("a", "out", "--delete")
    assert (proxy.count("DELETE"), store.names()) == (2, [])


def test_a_failed_delete_is_a_delete_error_that_keeps_the_copy(store):
    store.write("a", b"only copy")
    store.intercept(lambda request: azure_error(403, "AuthorizationFailure") if is_delete(request) else None)
    to_bytes, to_file = store.job(
        step("get-object", name="a", delete=True),
        step("get-object", name="a", delete=True, file=str(store.directory / "out")),
        flags=["--dir", store.directory],
    )
    assert problem(to_bytes) == problem(to_file) == ("delete", "not-authorised")
    assert content(to_bytes) == (store.directory / "out").read_bytes() == store.read("a") == b"only copy"


def test_a_limit_allows_a_delete_only_if_it_cuts_nothing(store):
    store.write("a", b"12345")
    assert "limit" in store.get("a", "out", "--delete", "--limit", 4, how="fails").stderr
    assert (store.names(), store.files()) == (["a"], [])
    store.get("a", "out", "--delete", "--limit", 5)
    assert store.names() == []


@pytest.mark.parametrize("destination", ["-", "/dev/null"])
def test_a_pipe_or_device_needs_allow_loss(store, destination):
    store.write("a", b"x")
    refused = store.get("a", destination, "--delete", how="fails")
    assert "--allow-loss" in refused.stderr and (refused.stdout, store.names()) == (b"", ["a"])
    store.get("a", destination, "--delete", "--allow-loss")
    assert store.names() == []


def test_output_redirected_to_a_file_is_trusted(store):
    store.write("a", DATA)
    store.get("a", "-", "--delete", stdout=store.directory / "out")
    assert (store.directory / "out").read_bytes() == DATA and store.names() == []


def test_redirected_output_keeps_its_place_among_what_the_shell_writes(blobs):
    blobs.write("a", DATA)
    blobs.cli = blobs.cli.under("sh", "-c", '{ printf before; "$@"; printf after; } > out', "sh")
    blobs.get("a", "-", "--delete")
    assert (blobs.directory / "out").read_bytes() == b"before" + DATA + b"after"
    assert (blobs.names(), blobs.files()) == ([], ["out"])


def write_into(path, mode):
    with path.open(mode) as file:
        file.write(b"!")


MISHAPS = {
    "removed": lambda out: out.unlink(),
    "replaced": lambda out: out.unlink() or out.touch(),
    "truncated": lambda out: out.write_bytes(b"") and None,
    "written over": lambda out: write_into(out, "r+b"),
    "added to": lambda out: write_into(out, "ab"),
}


@pytest.mark.parametrize("mishap", MISHAPS)
def test_an_object_is_kept_if_its_redirected_copy_is_spoilt(blobs, mishap):
    def spoil(_):
        wait_until(lambda: out.stat().st_size)
        MISHAPS[mishap](out)

    blobs.write("a", DATA)
    out = blobs.directory / "out"
    blobs.intercept(once(lambda request: (range_start(request) or 0) > BLOCK // 2, spoil))
    blobs.get("a", "-", "--delete", stdout=out, how="fails")
    assert blobs.names() == ["a"]


def test_the_summary_never_lands_in_the_only_copy(blobs):
    blobs.write("a", b"content")
    blobs.cli = blobs.cli.under("sh", "-c", '"$@" > out 2>&1', "sh")
    blobs.get("a", "-", "--delete", check=False)
    assert blobs.names() == ["a"] or (blobs.directory / "out").read_bytes() == b"content"


def test_append_adds_objects_to_a_file_that_exists(store):
    store.write("a", DATA)
    store.write("b", b"second")
    out, absent = store.file("out", b"first"), store.directory / "absent"
    missing, *added = store.job(
        step("get-object", name="a", file=str(absent), append=True, delete=True),
        step("get-object", name="a", file=str(out), append=True, delete=True),
        step("get-object", name="b", file=str(out), append=True, limit=3),
        flags=["--dir", store.directory],
    )
    assert problem(missing) == ("read", "disk") and all(answer["ok"] for answer in added)
    assert (out.read_bytes(), store.files(), store.names()) == (b"first" + DATA + b"sec", ["out"], ["b"])


def test_output_that_cannot_be_written_keeps_the_object(blobs):
    blobs.write("a", DATA)
    assert "cannot be written" in blobs.get("a", "/dev/full", "--delete", "--allow-loss", how="fails").stderr
    assert blobs.names() == ["a"]


def test_a_chunked_download_deletes_only_at_finish_and_after_its_end(store):
    store.write("a", DATA)
    job = store.start_job()
    job(step("open-download", name="a", delete=True))
    job(step("read"))
    assert problem(job(step("finish"))) == ("delete", "invalid")
    while content(job(step("read"))):
        pass
    assert store.names() == ["a"]
    assert job(step("finish"))["ok"] and store.names() == []
