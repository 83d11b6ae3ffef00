"""Draining to a file or to standard output."""

import csv
import io
import os
import time

import pytest
from queue_support import saved

from harness import PTY, azure_error, json_lines, wait_until


def test_a_message_is_deleted_only_once_its_line_is_in_the_file(orders, tmp_path):
    sent = orders.fill(100)

    def check(request):
        if request.method == "DELETE":
            assert request.path.rpartition("/")[2] in (tmp_path / "a.jsonl").read_text()

    watched = orders.through(check)
    watched.run("drain", "--out", "a.jsonl")
    assert (saved(tmp_path / "a.jsonl"), watched.proxy.count("DELETE"), orders.count()) == (sent, 100, 0)


def test_receiving_goes_on_while_deletes_are_in_flight(strict):
    strict.fill(100)

    def hold_deletes(request):
        if request.method == "DELETE":
            wait_until(lambda: held.proxy.count("GET") > 1)

    held = strict.through(hold_deletes)
    assert held.run("drain", "--out", "a.jsonl").summary["deleted"] == 100


def test_a_second_csv_drain_appends_without_a_second_header(orders, tmp_path):
    for text in "ab":
        orders.put(text)
        orders.run("drain", "--out", "a.csv", "--format", "csv", "--columns", "text")
    assert (tmp_path / "a.csv").read_bytes() == (
        b'text,encoding,checksum,wire_base64\r\n"a","plain","ce8b7be43",""\r\n"b","plain","c71beeff9",""\r\n'
    )


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("--format", "csv"), ()),
        ((), ("--format", "csv")),
        (("--format", "csv"), ("--format", "csv", "--columns", "id,text")),
    ],
)
def test_a_file_in_another_format_is_not_appended_to(orders, tmp_path, first, second):
    orders.put("a")
    orders.run("drain", "--out", "archive", *first)
    before = (tmp_path / "archive").read_bytes()
    orders.put("b")
    assert "new file" in orders.fails("drain", "--out", "archive", *second).stderr
    assert ((tmp_path / "archive").read_bytes(), orders.visible()) == (before, ["b"])


@pytest.mark.parametrize(
    "torn",
    [b"{", b'{"id":"x","te', b'{"id":"x","text":"\\u00', b'{"id":"x","text":"\xf0\x9f', b'{"id":"x","n":1'],
)
def test_a_torn_json_line_gives_way_to_whole_ones(orders, tmp_path, torn):
    whole = b'{"id":"1","text":"old"}\n'
    (tmp_path / "a.jsonl").write_bytes(whole + torn)
    orders.put("new")
    assert "torn" in orders.run("drain", "--out", "a.jsonl").stderr
    assert (tmp_path / "a.jsonl").read_bytes().startswith(whole)
    assert saved(tmp_path / "a.jsonl") == ["new", "old"]


@pytest.mark.parametrize("last", [b'{"id":"1","text":"old"}', b"a note of mine", b'{"id":17,"notes":[1,2'])
def test_a_last_line_that_only_lacks_its_end_is_kept(orders, tmp_path, last):
    (tmp_path / "a.jsonl").write_bytes(b'{"id":"0","text":"first"}\n' + last)
    orders.put("new")
    orders.run("drain", "--out", "a.jsonl", "--columns", "id,text")
    _, kept, added, _ = (tmp_path / "a.jsonl").read_bytes().split(b"\n")
    assert (kept, json_lines(added)[0]["text"]) == (last, "new")


@pytest.mark.parametrize(
    "torn", [b'"', b'"2",', b'"2","half', b'"2","line\r\n', b'"2","say "', b'"2","\xf0\x9f', b'"2","whole"']
)
def test_a_torn_csv_row_is_reported_and_spoils_no_other(orders, tmp_path, torn):
    whole = b'id,text,wire_base64\r\n"1","old\r\n""row""",""\r\n'
    (tmp_path / "a.csv").write_bytes(whole + torn)
    orders.put("new")
    result = orders.run("drain", "--out", "a.csv", "--format", "csv", "--columns", "id,text")
    data = (tmp_path / "a.csv").read_bytes()
    table = list(csv.reader(io.StringIO(data.decode(), newline=""), strict=True))
    assert data.startswith(whole) and table[-1][1:] == ["new", ""]
    assert "torn" in result.stderr


def test_a_torn_csv_row_is_not_left_to_pass_for_a_message(orders, tmp_path):
    (tmp_path / "a.csv").write_bytes(b'id,text,wire_base64\r\n"1","pay 10')
    orders.put("pay 1000")
    orders.run("drain", "--out", "a.csv", "--format", "csv", "--columns", "id,text")
    with (tmp_path / "a.csv").open(newline="") as file:
        assert [row["text"] for row in csv.DictReader(file)] == ["pay 1000"]


def test_hidden_messages_get_a_notice(orders):
    orders.put("a")
    orders.put("later", "later", visibility_timeout=600)
    result = orders.run("drain", "--out", "a.jsonl")
    assert "warning" in result.stderr and "2 messages remain" in result.stderr and "hidden" in result.stderr
    assert result.summary["remaining"] == 2


@pytest.mark.parametrize("destination", [("--out", "a.jsonl"), ("--to-dir", "in"), ("--exec", "true")])
def test_max_takes_exactly_that_many_and_hides_no_more(orders, destination):
    orders.fill(50)
    summary = orders.run("drain", *destination, "--max", 35).summary
    assert (summary["received"], summary["deleted"], summary["stop_reason"]) == (35, 35, "max-reached")
    assert [message.dequeue_count for message in orders.sdk.peek_messages(32)] == [0] * 15


def test_a_full_disk_stops_the_deletes_and_a_rerun_completes(strict, tmp_path):
    sent = strict.fill(100, "x" * 30_000)
    result = strict.under("prlimit", "--fsize=2000000").fails("drain", "--out", "a.jsonl")
    assert "a.jsonl" in result.stderr and result.summary["stop_reason"] == "failed"
    whole = json_lines((tmp_path / "a.jsonl").read_bytes().rpartition(b"\n")[0])
    assert 100 - strict.count() == result.summary["deleted"] <= len(whole) < 100
    strict.run("drain", "--out", "a.jsonl")
    assert (sorted(set(saved(tmp_path / "a.jsonl"))), strict.count()) == (sent, 0)


def test_nothing_is_drained_into_a_file_that_has_been_removed(orders, tmp_path):
    """As when an archive is compressed, or shipped and removed, while a drain follows."""
    archive = tmp_path / "a.jsonl"
    orders.put("a")
    process = orders.start("drain", "--out", archive, "--follow", "--max", 2)
    wait_until(lambda: orders.count() == 0)
    archive.unlink()
    orders.put("b")
    process.wait()
    assert orders.visible() + (saved(archive) if archive.exists() else []) == ["b"]


def test_refused_deletes_stop_the_drain(strict):
    strict.fill(200)
    denial = azure_error(403, "AuthorizationPermissionMismatch")
    denied = strict.through(lambda request: denial if request.method == "DELETE" else None)
    result = denied.fails("drain", "--out", "a.jsonl")
    assert "could not be deleted" in result.stderr and result.stderr.count("azconn: error") == 1
    assert (result.summary["deleted"], strict.count()) == (0, 200)


def test_a_second_drain_at_one_file_is_refused(orders, tmp_path):
    orders.put("a")
    first = orders.start("drain", "--out", "a.jsonl", "--follow")
    wait_until(lambda: orders.count() == 0)
    assert "another" in orders.fails("drain", "--out", "a.jsonl").stderr
    orders.put("b")
    wait_until(lambda: orders.count() == 0)
    assert (first.stop().status, saved(tmp_path / "a.jsonl")) == (0, ["a", "b"])


def test_drains_racing_for_one_new_file_never_damage_it(strict, tmp_path):
    sent = strict.fill(200, "x" * 5000)
    racers = [strict.start("drain", "--out", "a.jsonl") for _ in range(4)]
    assert 0 in [racer.wait().status for racer in racers]
    assert (saved(tmp_path / "a.jsonl"), strict.count()) == (sent, 0)


def test_standard_output_may_be_a_file(orders, tmp_path):
    sent = orders.fill(40)
    orders.run("drain", "--out", "-", stdout=tmp_path / "a.jsonl")
    assert (saved(tmp_path / "a.jsonl"), orders.count()) == (sent, 0)


def test_a_summary_sent_to_the_same_file_overwrites_no_message(orders, tmp_path):
    sent = orders.fill(5)
    with (tmp_path / "log").open("wb") as log:
        orders.run("drain", "--out", "-", stdout=log.fileno(), stderr=log.fileno())
    *messages, summary = json_lines(tmp_path / "log")
    assert (sorted(message["text"] for message in messages), summary["deleted"]) == (sent, 5)


@pytest.mark.parametrize(("out", "streams"), [("-", {}), ("-", {"stdout": PTY}), ("/dev/null", {})])
def test_a_pipe_terminal_or_device_is_refused(orders, out, streams):
    orders.put("a")
    error = orders.fails("drain", "--out", out, **streams).stderr
    assert all(way in error for way in ("--out FILE", "--to-dir", "--exec", "--allow-loss"))
    assert orders.visible() == ["a"]


def test_a_closed_pipe_deletes_nothing(orders):
    sent = orders.fill(40)
    reader, writer = os.pipe()
    os.close(reader)
    result = orders.fails("drain", "--out", "-", "--allow-loss", stdout=writer)
    os.close(writer)
    assert (result.summary["deleted"], result.summary["stop_reason"]) == (0, "failed")
    assert orders.take_visible() == sent


def test_a_pipe_that_closes_midway_stops_the_deletes(strict):
    strict.fill(100, "x" * 30_000)
    reader, writer = os.pipe()
    process = strict.start("drain", "--out", "-", "--allow-loss", stdout=writer)
    os.close(writer)
    with open(reader, "rb") as pipe:
        pipe.readline()
    assert process.wait().status == 1
    assert len(strict.take_visible()) >= 96  # The pipe's buffer holds a few.


def test_messages_that_wait_for_slow_deletes_do_not_show_to_rivals(strict):
    strict.fill(300)
    slow = strict.through(lambda request: time.sleep(0.05) if request.method == "DELETE" else None)
    slow.start("drain", "--out", "a.jsonl", "--visibility", 4, "--concurrency", 2)
    wait_until(lambda: slow.proxy.count("DELETE") > 200)
    assert [message.content for message in strict.sdk.peek_messages(32) if message.dequeue_count] == []
