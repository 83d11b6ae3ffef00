"""Replies that are odd, damaged or not from Azure."""

import pytest

from harness import RESET, Response, azure_error, json_lines

COMMANDS = [("peek",), ("get", "--all"), ("drain", "--out", "a.jsonl"), ("drain", "--exec", "true")]
PORTAL = b"<!DOCTYPE html><html><body><h1>Sign in to the guest network</h1></body></html>"


def test_a_bom_is_skipped_before_the_xml_and_kept_inside_a_message(orders):
    orders.put("\ufeffa\ufeff")

    def add_bom(request):
        response = request.forward()
        response.body = b"\xef\xbb\xbf" + response.body
        return response

    assert orders.through(add_bom).run("get").lines[0]["text"] == "\ufeffa\ufeff"


def test_an_error_body_with_a_bom_is_understood(orders):
    reply = Response(404, azure_error(404, "QueueNotFound").body)
    assert "queue does not exist" in orders.through(lambda _: reply).fails("peek").stderr


@pytest.mark.parametrize("command", [*COMMANDS, ("count",), ("put", "a"), ("clear", "--yes"), ("create",)])
def test_a_captive_portal_is_never_taken_for_azure(orders, command):
    portal = orders.through(lambda _: Response(200, PORTAL, {"content-type": "text/html"}))
    result = portal.fails(*command, "--max-retries", 0)
    assert "portal" in result.stderr and result.stdout == b""


@pytest.mark.parametrize(
    "reply",
    [
        Response(200),
        Response(204),
        Response(200, b"{}"),
        Response(200, b"<QueueMessagesList>"),
        Response(200, b"<QueueMessagesList><Denied/></QueueMessagesList>"),
        Response(200, b"<QueueMessagesList><QueueMessage/></QueueMessagesList>"),
        Response(302, PORTAL, {"location": "/login"}),
        Response(511, PORTAL),
    ],
)
def test_a_broken_reply_is_never_an_empty_queue(orders, reply):
    broken = orders.through(lambda _: reply)
    assert broken.fails("drain", "--out", "a.jsonl", "--max-retries", 0).stderr.count("\n") == 1
    assert "/login" not in [request.path for request in broken.proxy.requests]


def test_a_portal_that_answers_deletes_is_not_counted_as_deleting(orders):
    orders.put("a")
    portal = orders.through(lambda request: Response(200, PORTAL) if request.method == "DELETE" else None)
    assert portal.fails("drain", "--out", "a.jsonl", "--max-retries", 0).summary["deleted"] == 0


@pytest.mark.parametrize(
    ("filler", "count"), [(b" ", 200 << 20), (b"<QueueMessage>", 1 << 20)], ids=["oversize", "nested"]
)
def test_a_reply_past_the_limits_is_refused_under_a_memory_cap(orders, filler, count):
    reply = Response(200, b"<QueueMessagesList>" + filler * count + b"</QueueMessagesList>")
    capped = orders.through(lambda _: reply).under("prlimit", f"--data={192 << 20}")
    error = capped.fails("drain", "--out", "a.jsonl", "--max-retries", 1).stderr
    assert error.count("\n") == 1 and "reply" in error


def test_messages_in_a_truncated_reply_stay_in_the_queue(strict, tmp_path):
    sent = strict.fill(40)
    cut = strict.through(lambda request: request.forward().truncated(900) if cut.proxy.count() == 1 else None)
    assert cut.run("drain", "--out", "a.jsonl").summary["remaining"] == 32
    strict.skip(60)
    strict.run("drain", "--out", "a.jsonl")
    assert sorted(line["text"] for line in json_lines(tmp_path / "a.jsonl")) == sent


def test_a_delete_whose_reply_is_lost_counts_once(orders):
    orders.put("a")

    def lose_first(request):
        if request.method == "DELETE" and lossy.proxy.count("DELETE") == 1:
            request.forward()
            return RESET

    lossy = orders.through(lose_first)
    summary = lossy.run("drain", "--out", "a.jsonl").summary
    assert (summary["deleted"], summary["lost_leases"], orders.count()) == (1, 0, 0)
