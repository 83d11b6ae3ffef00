"""peek, get and ack."""

import signal
import time

import pytest
from queue_support import is_receive

from harness import STALL, wait_until

FIELDS = [
    "id",
    "text",
    "insertion_time",
    "expiration_time",
    "next_visible_time",
    "dequeue_count",
    "pop_receipt",
]


def texts(result):
    return sorted(line["text"] for line in result.lines)


def test_peek_changes_nothing(orders):
    ids = orders.put("a", "b", "c")
    lines = orders.run("peek", "--max", 2).lines
    assert [(line["id"], line["text"]) for line in lines] == [(ids[0], "a"), (ids[1], "b")]
    assert lines[0]["pop_receipt"] is None
    assert [message.dequeue_count for message in orders.sdk.peek_messages(32)] == [0, 0, 0]


def test_peek_past_32_points_to_get(orders):
    error = orders.fails("peek", "--max", 33).stderr
    assert "first 32" in error and "queue get with --all and --release" in error


def test_peek_takes_no_visibility(orders):
    assert "--visibility" in orders.fails("peek", "--visibility", 5).stderr


@pytest.mark.parametrize("command", ["peek", "get"])
def test_an_empty_queue_prints_no_record(orders, command):
    assert orders.run(command).stdout == b""
    assert orders.run(command, "--format", "csv", "--columns", "id").stdout == b"id\r\n"


def test_get_hides_and_gives_all_seven_fields(orders):
    sent = orders.sdk.send_message("hello")
    [line] = orders.run("get").lines
    assert list(line) == FIELDS and all(line.values())
    assert (line["id"], line["text"], line["dequeue_count"]) == (sent.id, "hello", 1)
    assert line["insertion_time"] == sent.inserted_on.strftime("%Y-%m-%dT%H:%M:%SZ")
    assert line["expiration_time"] == sent.expires_on.strftime("%Y-%m-%dT%H:%M:%SZ")
    assert (orders.visible(), orders.count()) == ([], 1)


def test_get_takes_32_unless_told(orders):
    orders.fill(40)
    result = orders.run("get")
    assert (len(result.lines), result.summary["stop_reason"]) == (32, "max-reached")
    assert len(orders.visible()) == 8


def test_batch_and_visibility_shape_the_requests(orders):
    orders.fill(12)
    watched = orders.through()
    assert len(watched.run("get", "--max", 10, "--batch", 4, "--visibility", 77).lines) == 10
    assert sorted(int(request.query["numofmessages"]) for request in watched.proxy.requests) == [2, 4, 4]
    assert watched.proxy.count(visibilitytimeout="77") == 3


def test_all_with_release_exports_a_queue_and_leaves_it_as_it_was(orders):
    sent = orders.fill(100)
    result = orders.run("get", "--all", "--release")
    assert (texts(result), result.summary["stop_reason"]) == (sent, "empty")
    assert orders.take_visible() == sent


def test_all_gives_each_message_once_although_visibility_lapses(strict):
    sent = strict.fill(100)

    def lapse_twice(request):
        if is_receive(request) and slow.proxy.count(numofmessages="8") in (3, 6):
            strict.skip(40)

    slow = strict.through(lapse_twice)
    result = slow.run("get", "--all", "--batch", 8, "--concurrency", 1)
    assert texts(result) == sent
    for line in result.lines:
        strict.sdk.delete_message(line["id"], line["pop_receipt"])
    assert strict.count() == 0


def test_all_passes_repeats_at_the_head_of_the_queue(orders):
    """Azurite puts a lapsed message back in front, so each slow reply brings the same ones."""
    sent = orders.fill(100)
    slow = orders.through(lambda request: time.sleep(0.4) if is_receive(request) else None)
    result = slow.run("get", "--all", "--release", "--visibility", 1, "--concurrency", 1, "--batch", 25)
    assert texts(result) == sent
    assert orders.count() == 100


@pytest.mark.parametrize("command", [("get", "--all"), ("drain", "--out", "-", "--allow-loss")])
def test_reading_ends_although_a_producer_outruns_it(strict, command):
    sent = strict.fill(50)
    strict.skip(5)

    def produce(request):
        if is_receive(request):
            response = request.forward()
            strict.skip(1)
            strict.put(*["new"] * 9)
            return response

    result = strict.through(produce).run(*command, "--batch", 8, "--concurrency", 1)
    assert [text for text in texts(result) if text != "new"] == sent
    assert result.summary["stop_reason"] == "caught-up"


def test_all_fails_if_it_may_have_missed_messages(orders):
    orders.put("seen")
    orders.put("hidden", visibility_timeout=600)
    result = orders.fails("get", "--all")
    assert texts(result) == ["seen"] and "missed" in result.stderr


def test_a_newcomer_does_not_mask_a_missed_message(strict):
    strict.put("hidden", visibility_timeout=600)
    strict.skip(5)

    def produce_once(request):
        if is_receive(request) and strict.count() == 1:
            strict.put("new")

    assert "missed" in strict.through(produce_once).fails("get", "--all").stderr


def test_get_says_when_receipts_have_lapsed(orders):
    orders.put("a")

    def late(request):
        response = request.forward()
        time.sleep(2.1)
        return response

    assert "lapsed" in orders.through(late).run("get", "--max", 1, "--visibility", 1).stderr


def test_ack_escapes_the_receipt_and_deletes_one_message(strict):
    strict.put("a", "b")
    first, _ = strict.run("get").lines
    assert set("+/=") <= set(first["pop_receipt"])
    watched = strict.through()
    watched.run("ack", "--id", first["id"], "--pop-receipt", first["pop_receipt"])
    escaped = first["pop_receipt"].replace("+", "%2B").replace("/", "%2F").replace("=", "%3D")
    assert f"popreceipt={escaped}" in watched.proxy.requests[0].target
    strict.skip(60)
    assert strict.visible() == ["b"]


def test_ack_with_a_superseded_receipt_deletes_nothing(orders):
    orders.put("a")
    [line] = orders.run("get").lines
    orders.sdk.update_message(line["id"], line["pop_receipt"], visibility_timeout=0)
    assert "receipt" in orders.fails("ack", "--id", line["id"], "--pop-receipt", line["pop_receipt"]).stderr
    assert orders.count() == 1


@pytest.mark.parametrize("id", ["", ".", "..", "../messages", "?"])
def test_an_odd_id_never_addresses_the_whole_queue(orders, id):
    orders.put("a")
    orders.fails("ack", "--id", id, "--pop-receipt", "x")
    assert orders.visible() == ["a"]


def test_get_can_save_to_a_folder_without_deleting(orders, tmp_path):
    [id] = orders.put("a")
    assert texts(orders.run("get", "--to-dir", "saved")) == ["a"]
    assert (tmp_path / f"saved/{id}.txt").read_text() == "a" and orders.count() == 1


def test_an_interrupted_export_still_releases(strict):
    sent = strict.fill(40)
    stuck = strict.through(lambda r: STALL if is_receive(r) and stuck.proxy.count("GET") > 2 else None)
    process = stuck.start("get", "--all", "--release")
    wait_until(lambda: stuck.proxy.count("GET") > 2)
    result = process.stop(signal.SIGINT)
    assert (result.status, result.summary["stop_reason"]) == (130, "interrupted")
    assert strict.take_visible() == sent
