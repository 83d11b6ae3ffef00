"""A put is checked, and stores a whole object or nothing."""

import os
import signal
import threading

import pytest
from object_store import BLOCK, is_block, is_publish, noise, once

from harness import RESET, STALL, azure_error, wait_until

SMALL_AND_LARGE = pytest.mark.parametrize("size", [10, BLOCK + 1], ids=["small", "large"])


def lose_reply(request):
    request.forward()
    return RESET


@SMALL_AND_LARGE
def test_an_existing_object_is_replaced_only_when_asked(target, size):
    target.write("a", b"old")
    source = target.file("in", noise(size))
    assert "--overwrite" in target.put("a", source, how="fails").stderr
    assert (target.names(), target.read("a")) == (["a"], b"old")
    target.put("a", source, "--overwrite")
    assert (target.names(), target.read("a")) == (["a"], noise(size))


@SMALL_AND_LARGE
def test_an_object_that_appears_at_the_last_moment_is_kept(target, size):
    target.intercept(once(is_publish, lambda _: target.write("a", b"rival")))
    assert "already exists" in target.put("a", "-", input=noise(size), how="fails").stderr
    assert (target.names(), target.read("a")) == (["a"], b"rival")


def test_blocks_go_concurrently_and_each_has_a_crc(target):
    together = threading.Barrier(3, timeout=60)

    def wait_for_the_others(request):
        if is_block(request):
            together.wait()

    proxy = target.intercept(wait_for_the_others)
    target.put("a", target.file("in", noise(3 * BLOCK)))
    assert ["x-ms-content-crc64" in r.headers for r in proxy.requests if is_block(r)] == [True] * 3


@SMALL_AND_LARGE
def test_content_damaged_on_the_way_is_sent_again(target, size):
    def damage(request):
        request.body = bytes([request.body[0] ^ 1]) + request.body[1:]

    handler = once(lambda request: request.body, damage)
    target.intercept(handler)
    target.put("a", target.file("in", noise(size)))
    assert handler.hits[0].status == 400
    assert target.read("a") == noise(size)


@SMALL_AND_LARGE
@pytest.mark.parametrize("flags", [[], ["--overwrite"]], ids=["new", "overwrite"])
def test_every_first_reply_may_be_lost(target, size, flags):
    seen = set()

    def lose_each_once(request):
        if request.method != "HEAD" and request.target not in seen:
            seen.add(request.target)
            return lose_reply(request)

    proxy = target.intercept(lose_each_once)
    summary = target.put("a", target.file("in", noise(size)), *flags).summary
    assert sum(map(is_publish, proxy.requests)) == 2
    assert (target.names(), target.read("a")) == (["a"], noise(size))
    assert summary["etag"] == target.properties("a").etag


def test_a_retry_does_not_take_a_rivals_write_for_its_own(target):
    target.intercept(once(is_publish, lambda _: target.write("a", b"rival") or RESET))
    assert "already exists" in target.put("a", "-", input="mine", how="fails").stderr
    assert (target.names(), target.read("a")) == (["a"], b"rival")


def test_a_put_whose_last_reply_never_comes_is_not_called_a_plain_failure(target):
    target.intercept(lambda request: lose_reply(request) if is_publish(request) else None)
    [answer] = target.job({"action": "put-object", "name": "a", "text": "new"}, max_retries=1)
    assert target.read("a") == b"new"
    assert answer["ok"] or answer["error"]["cause"] == "outcome-unknown", answer


@pytest.mark.parametrize("failing", [is_block, is_publish])
def test_a_failed_put_leaves_the_old_object_and_no_litter(target, failing):
    target.write("a", b"old")
    target.intercept(lambda request: azure_error(403, "AuthorizationFailure") if failing(request) else None)
    target.put("a", target.file("in", noise(BLOCK + 1)), "--overwrite", how="fails")
    assert (target.names(), target.read("a")) == (["a"], b"old")


def test_a_reader_sees_the_old_object_until_the_last_request(target):
    target.write("a", b"old")
    seen = []
    target.intercept(lambda _: seen.append(target.read("a")))
    target.put("a", target.file("in", noise(BLOCK + 1)), "--overwrite")
    assert len(seen) >= 3 and set(seen) == {b"old"}


@pytest.mark.parametrize("change", ["rewrite", "grow", "shrink"])
def test_a_source_that_changes_is_an_error(target, change):
    source = target.file("in", noise(2 * BLOCK))
    os.utime(source, (1, 1))

    def edit(_):
        with source.open("r+b") as file:
            file.seek({"rewrite": 0, "grow": 2 * BLOCK, "shrink": BLOCK + 5}[change])
            file.truncate() if change == "shrink" else file.write(b"edited")

    target.intercept(once(is_block, edit))
    assert "changed during the upload" in target.put("a", source, how="fails").stderr
    assert target.names() == []


def test_two_uploads_to_one_name_do_not_blend(target):
    all_staged = threading.Barrier(2, timeout=60)

    def publish_together(request):
        if is_publish(request):
            all_staged.wait()

    proxy = target.intercept(publish_together)
    bodies = [letter * 3 * BLOCK for letter in (b"A", b"B")]
    writers = [
        target.put("a", target.file(f"in{n}", body), "--overwrite", how="start")
        for n, body in enumerate(bodies)
    ]
    results = [writer.wait() for writer in writers]
    winners = [body for body, result in zip(bodies, results, strict=True) if result.status == 0]
    is_a_winners = target.read("a") in winners
    assert is_a_winners and target.names() == ["a"]
    assert all("another" in result.stderr for result in results if result.status), results
    if target.service == "blob":
        ids = {request.query["blockid"] for request in proxy.matching(comp="block")}
        assert len(ids) == 6 and len(set(map(len, ids))) == 1


@pytest.mark.parametrize("source", ["in", "-"])
def test_an_interrupted_put_stores_nothing(target, source):
    proxy = target.intercept(lambda request: STALL if is_block(request) and source == "in" else None)
    data = target.file("in", noise(BLOCK + BLOCK // 2)).read_bytes()
    process = target.put("a", source, how="start")
    if source == "-":
        process.send(data)
    wait_until(lambda: any(map(is_block, proxy.requests)))
    result = process.stop(signal.SIGINT)
    assert result.status > 0 and "interrupted" in result.stderr
    assert target.names() == []


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["missing"], "No such file"),
        (["."], "is a directory"),
        (["-", "--metadata", "1st=x"], "metadata name"),
        (["-", "--metadata", "a=1", "--metadata", "A=2"], "repeated"),
        (["-", "--metadata", "azconn_write_id=x"], "not allowed"),
        (["-", "--metadata", "a=é"], "ASCII"),
        (["-", "--metadata", "a=" + "x" * 8192], "8 KiB"),
        (["-", "--content-type", "a\r\nb: c"], "ASCII"),
    ],
)
def test_bad_input_is_refused_before_anything_is_sent(blobs, arguments, advice):
    proxy = blobs.intercept()
    assert advice in blobs.put("a", *arguments, how="fails").stderr
    assert proxy.requests == []


@pytest.mark.parametrize("old", [None, b"", b"good"], ids=["absent", "empty", "with content"])
def test_an_empty_stream_replaces_only_an_empty_object(target, old):
    if old is not None:
        target.write("a", old)
    result = target.put("a", "-", "--overwrite", check=False)
    assert (result.status, target.names(), target.read("a")) == (1 if old else 0, ["a"], old or b"")
    assert not old or "empty file" in result.stderr


@pytest.mark.parametrize("old", [None, b""], ids=["absent", "empty"])
def test_an_empty_stream_spares_content_that_comes_at_the_last_moment(target, old):
    def is_decisive(request):
        return is_publish(request) and (old is None or "if-match" in request.headers)

    if old is not None:
        target.write("a", old)
    target.intercept(once(is_decisive, lambda _: target.write("a", b"rival")))
    target.put("a", "-", "--overwrite", how="fails")
    assert (target.names(), target.read("a")) == (["a"], b"rival")


def test_an_empty_stream_spares_an_object_that_it_may_not_look_at(blobs):
    blobs.write("a", b"good")
    blobs.use_sas(blobs.server.sas("w"))
    blobs.put("a", "-", "--overwrite", how="fails")
    assert blobs.read("a") == b"good"


def test_an_empty_file_replaces_an_object(target):
    target.write("a", b"old")
    target.put("a", target.file("in", b""), "--overwrite")
    assert target.read("a") == b""


def test_a_commands_output_is_stored_only_if_it_succeeds(target):
    target.write("a", b"good")
    for command in ("echo half; exit 3", f"head -c {2 * BLOCK} /dev/zero; false", "true"):
        target.put("a", "--overwrite", "--exec", command, how="fails")
        assert (target.names(), target.read("a")) == (["a"], b"good"), command
    target.put("a", "--overwrite", "--exec", "false | echo half", how="fails")
    target.put("a", "--overwrite", "--exec", "echo whole")
    assert target.read("a") == b"whole\n"


def test_a_missing_container_is_named(target):
    result = target.cli.fails("blob", "put", "absent/a", "-", "--service", target.service, input="x")
    assert "absent" in result.stderr and "NotFound" in result.stderr
