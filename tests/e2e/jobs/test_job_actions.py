"""Every function of the WIT is a step, and does its work."""

import re
import time
from base64 import b64decode, b64encode

from e2e.jobs.driver import Job
from harness import ROOT, json_lines

COLUMNS = {
    "id",
    "text",
    "insertion_time",
    "expiration_time",
    "next_visible_time",
    "dequeue_count",
    "pop_receipt",
}


def texts(messages):
    return sorted(message["text"] for message in messages)


def fill(job, queue, *bodies):
    assert job.ok("put-messages", queue=queue, payloads=[{"text": body} for body in bodies])["sent"] == len(
        bodies
    )


def until(job, action, field, **fields):
    """Repeats a step until its answer has `field`."""
    while not (answer := job.ok(action, **fields)).get(field):
        pass
    return answer


def test_every_wit_function_is_an_action(azconn, azurite):
    connector = re.search(
        r"^interface connector \{.*?^\}", (ROOT / "wit/storage.wit").read_text(), re.M | re.S
    )
    functions = set(re.findall(r"^\s*([a-z-]+): func\(", connector[0], re.M))
    job = Job(azconn.on(azurite))

    listed = job.error("?")["message"].partition("choose from: ")[2].split(", ")
    assert len(functions) > 40 and set(listed) == functions
    for function in sorted(functions):
        assert "unknown action" not in job.error(function, stray=1)["message"]


def test_queue_steps(azconn, azurite, name):
    job, queue = Job(azconn.on(azurite)), {"queue": name}
    job.ok("create-queue", **queue)
    assert job.ok("list-queues", search=name[4:])["names"] == [name]
    sent = job.ok("put-message", text="one", **queue)
    assert job.ok("peek-messages", **queue)["messages"][0]["id"] == sent["id"]

    [got] = job.ok("get-messages", visibility=600, **queue)["messages"]
    assert set(got) == COLUMNS and not azurite.queue(name).peek_messages()
    receipt = job.ok("update-message", id=got["id"], pop_receipt=got["pop_receipt"], text="two", **queue)
    assert azurite.queue(name).peek_messages()[0].content == "two"
    job.ok("delete-message", id=got["id"], pop_receipt=receipt["pop_receipt"], **queue)
    assert job.ok("count-messages", **queue)["count"] == 0

    fill(job, name, "a", "b")
    job.ok("clear-queue", **queue)
    assert not azurite.queue(name).peek_messages()
    job.ok("delete-queue", **queue)
    assert not list(azurite.queues.list_queues(name))


def test_get_messages_reads_all_and_can_delete(azconn, azurite, queue):
    job, bodies = Job(azconn.on(azurite)), sorted(map(str, range(40)))
    fill(job, queue, *bodies)
    answer = job.ok("get-messages", queue=queue, all=True, delete=True, batch=16)
    assert texts(answer["messages"]) == bodies and answer["more"] is False
    assert azurite.queue(queue).get_queue_properties().approximate_message_count == 0


def test_messages_are_decoded_to_text_or_bytes(azconn, azurite, queue):
    azurite.queue(queue).send_message("aABpAA==")
    job = Job(azconn.on(azurite))
    assert texts(job.ok("peek-messages", queue=queue, encoding="base64", charset="utf-16le")["messages"]) == [
        "hi"
    ]
    assert job.ok("peek-messages", queue=queue, encoding="binary")["messages"][0]["base64"] == "aABpAA=="


def test_drain_steps(azconn, azurite, queue, tmp_path):
    job = Job(azconn.on(azurite), "--dir", ".")
    fill(job, queue, "a", "b")
    summary = job.ok("drain-queue", queue=queue, file="first.jsonl")
    assert (summary["queue"], summary["deleted"]) == (queue, 2)
    assert texts(json_lines(tmp_path / "first.jsonl")) == ["a", "b"]

    fill(job, queue, "c")
    job.ok("start-drain", queue=queue, directory="saved", follow=True)
    while not job.ok("advance", wait_ms=50)["summary"]["deleted"]:
        pass
    job.ok("stop")
    assert until(job, "advance", "done")["summary"]["stop_reason"] == "interrupted"
    assert [file.read_text() for file in (tmp_path / "saved").iterdir()] == ["c"]


def test_reader_steps(azconn, azurite, queue):
    job = Job(azconn.on(azurite))
    fill(job, queue, "a", "b", "c")
    job.ok("open-queue", queue=queue, handle="r", max=3, max_attempts=1)
    acked, failed, released = (
        until(job, "next", "messages", handle="r", wait_ms=500)["messages"][0] for _ in "abc"
    )

    job.ok("renew", handle="r")
    for action, message in (("ack", acked), ("fail", failed), ("release", released)):
        job.ok(action, handle="r", ids=[message["id"]])
    summary = job.ok("close", handle="r")["summary"]

    assert (summary["delivered"], summary["poisoned"]) == (1, 1)
    assert [message.id for message in azurite.queue(queue).peek_messages(32)] == [released["id"]]
    assert azurite.queue(f"{queue}-poison").peek_messages()[0].content == failed["text"]


def test_a_lease_is_renewed_while_another_step_runs(azconn, azurite, queue, name):
    job = Job(azconn.on(azurite))
    fill(job, queue, "held")
    job.ok("create-queue", queue=name)
    job.ok("connect", connection="b")
    job.ok("open-queue", connection="b", queue=name, handle="idle", follow=True)
    job.ok("open-queue", queue=queue, visibility=4, max=1)
    until(job, "next", "messages", wait_ms=500)

    job.process.send('{"action":"next","handle":"idle","wait_ms":6000}\n')
    time.sleep(5)

    assert not azurite.queue(queue).peek_messages()


def test_container_and_object_steps(azconn, azurite, name):
    job, address = Job(azconn.on(azurite)), {"container": name, "name": "a/b.bin"}
    job.ok("create-container", container=name)
    assert name in job.ok("list-containers")["names"]
    put = job.ok("put-object", base64="/wA=", content_type="x/y", metadata={"k": "v"}, **address)
    assert azurite.container(name).download_blob("a/b.bin").readall() == b"\xff\0"

    stat = job.ok("stat-object", **address)
    assert (stat["etag"], stat["content_type"], stat["metadata"]) == (put["etag"], "x/y", {"k": "v"})
    assert job.ok("get-object", **address)["base64"] == "/wA="
    assert [each["name"] for each in job.ok("list-objects", container=name, prefix="a/")["objects"]] == [
        "a/b.bin"
    ]
    job.ok("delete-object", **address)
    assert not list(azurite.container(name).list_blobs())
    job.ok("delete-container", container=name)
    assert not azurite.container(name).exists()
    assert [probe["service"] for probe in job.ok("check")["probes"]] == ["blob", "queue"]


def test_transfer_and_stream_steps(azconn, azurite, container, tmp_path):
    job = Job(azconn.on(azurite), "--dir", ".")
    job.ok("connect", container=container)
    job.ok("open-upload", name="streamed")
    job.ok("write", text="one ")
    job.ok("flush")
    job.ok("write", base64=b64encode(b"two").decode())
    assert job.ok("finish")["size"] == 7

    job.ok("start-get", name="streamed", file="local")
    until(job, "advance", "object")
    assert (tmp_path / "local").read_text() == "one two"
    job.ok("start-put", name="copy", file="local")
    until(job, "advance", "object")

    job.ok("open-download", name="streamed", delete=True)
    assert job.ok("info")["size"] == 7
    assert b64decode(job.ok("read")["base64"]) == b"one two"
    assert job.ok("read") == {"ok": True}
    job.ok("finish")

    job.ok("open-upload", name="cancelled")
    job.ok("write", text="x")
    job.ok("cancel")
    assert job.error("finish")["cause"] == "closed"
    assert "no ack" in job.error("ack", ids=[])["message"]
    assert list(azurite.container(container).list_blob_names()) == ["copy"]
