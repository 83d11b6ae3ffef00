"""`queue drain --to-blobs`."""

import csv
import gzip
import io
import re
from datetime import UTC, datetime

import pytest

from harness import STALL, azure_error, json_lines, wait_until


def blobs(orders, container):
    client = orders.server.container(container)
    return {blob.name: client.download_blob(blob.name).readall() for blob in client.list_blobs()}


def texts(contents):
    return sorted(record["text"] for content in contents for record in json_lines(content))


def is_put(request):
    return (request.service, request.method) == ("blob", "PUT")


@pytest.mark.parametrize("is_gzipped", [False, True])
def test_records_go_to_a_dated_blob_without_touching_the_disk(orders, container, tmp_path, is_gzipped):
    sent = orders.fill(40)
    days = {f"{datetime.now(UTC):%Y/%m/%d}"}
    orders.run("drain", "--to-blobs", f"{container}/logs/", *["--gzip"] * is_gzipped)
    days.add(f"{datetime.now(UTC):%Y/%m/%d}")
    [(name, content)] = blobs(orders, container).items()
    day, suffix = re.fullmatch(r"logs/(.{10})/\d{6}-[0-9a-f]{16}-000000\.(.*)", name).groups()
    assert day in days
    assert suffix == ("jsonl.gz" if is_gzipped else "jsonl")
    assert texts([gzip.decompress(content) if is_gzipped else content]) == sent
    assert (orders.count(), list(tmp_path.iterdir())) == (0, [])


def test_each_full_blob_is_a_whole_csv(orders, container):
    sent = orders.fill(80, "x" * 50_000)
    orders.run("drain", "--to-blobs", container, "--format", "csv", "--columns", "id,text")
    contents = blobs(orders, container).values()
    rows = [row for content in contents for row in csv.DictReader(io.StringIO(content.decode()))]
    assert (len(contents), sorted(row["text"] for row in rows)) == (2, sent)


def test_nothing_is_deleted_and_leases_are_renewed_until_the_blob_is_stored(orders, container):
    orders.put("a")
    watched = orders.through(lambda request: STALL if is_put(request) else None)
    drain = watched.start("drain", "--to-blobs", container, "--visibility", "4")
    wait_until(lambda: sum("popreceipt" in request.query for request in watched.proxy.requests) >= 2)
    drain.kill()
    assert (watched.proxy.count("DELETE"), orders.count()) == (0, 1)


def test_a_follower_rolls_its_blob_and_stores_the_last_when_stopped(orders, container):
    watched = orders.through()
    drain = watched.start("drain", "--to-blobs", container, "--follow", "--roll", "1s")
    orders.put("a")
    wait_until(lambda: orders.count() == 0)
    assert drain.stop().status == 0

    orders.put("b")
    drain = watched.start("drain", "--to-blobs", container, "--follow", "--roll", "1h")
    receives = watched.proxy.count("GET")
    wait_until(lambda: orders.visible() == [] and watched.proxy.count("GET") > receives + 2)
    assert (orders.count(), drain.stop().status) == (1, 0)
    assert (texts(blobs(orders, container).values()), orders.count()) == (["a", "b"], 0)


def test_a_follower_outlasts_an_outage_of_the_blob_service(orders, container):
    orders.put("a")
    watched = orders.through(lambda request: azure_error(503, "ServerBusy") if is_put(request) else None)
    drain = watched.start("drain", "--to-blobs", container, "--follow", "--roll", "1", "--max-retries", "0")
    wait_until(lambda: "could not be stored" in drain.stderr)
    watched.proxy.handler = None
    wait_until(lambda: orders.count() == 0)
    assert (drain.stop().status, texts(blobs(orders, container).values())) == (0, ["a"])


def test_a_refused_blob_leaves_its_messages_showing(orders, container):
    sent = orders.fill(5)
    assert "permission" in orders.with_sas("rpu").fails("drain", "--to-blobs", container).stderr
    assert orders.take_visible() == sent


def test_workers_share_a_prefix(orders, container):
    sent = orders.fill(200)
    workers = [orders.start("drain", "--to-blobs", f"{container}/all", "--max", "50") for _ in range(4)]
    assert [worker.wait().status for worker in workers] == [0] * 4
    contents = blobs(orders, container).values()
    assert (len(contents), texts(contents)) == (4, sent)


@pytest.mark.parametrize(
    ("prefix", "flags", "cause"),
    [
        ("no-such-container/x", [], "container create"),
        ("{}/../x", [], "segment"),
        ("{}/x", ["--columns", "id"], "must keep the body"),
        ("{}/x", ["--roll", "0"], "--roll must be"),
    ],
)
def test_a_bad_destination_is_refused_before_a_message_is_received(orders, container, prefix, flags, cause):
    orders.put("a")
    assert cause in orders.fails("drain", "--to-blobs", prefix.format(container), *flags).stderr
    assert [message.dequeue_count for message in orders.sdk.peek_messages()] == [0]


def test_a_connection_that_cleans_up_may_not_archive_to_blobs(orders, container):
    orders.put("a")
    step = orders.job()
    step("connect", delete_objects_when_finished=True)
    answer = step("drain-queue", queue=orders.name, to_blobs=container)
    assert "delete_objects_when_finished" in answer["error"]["message"]
    assert orders.visible() == ["a"]
