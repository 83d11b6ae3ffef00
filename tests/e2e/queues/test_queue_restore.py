"""`queue restore`."""

import csv
import gzip
import json
import re
import signal
import time

import pytest

from harness import azure_error, wait_until

STORED = {
    "": ["", "007", "=1+1", "'=1", ' a,"b"\r\nc\n', "\ufeffé😀", "<&>", "1e3", "x" * 60_000],
    "--base64": ["aGk=", "aGk", "PTErMQ==", "aG\r\nk="],
    "--base64 --charset utf-16le": ["aABpAA==", "//5oAGkA"],
    "--binary": ["+/8=", "AAE"],
}


def records(*texts, **fields):
    return "".join(json.dumps({"text": text, **fields}) + "\n" for text in texts)


@pytest.mark.parametrize("flags", STORED)
@pytest.mark.parametrize(
    "destination", ["--out a.jsonl", "--out a.csv", "--to-dir a", "--to-blobs {}/a --gzip"]
)
def test_the_stored_text_comes_back_exactly_with_no_flags(orders, container, flags, destination):
    option, place, *rest = destination.format(container).split()
    orders.put(*STORED[flags])
    orders.run("drain", option, place, *rest, *flags.split())
    assert orders.count() == 0
    result = orders.run("restore", *["--from-blobs"] * (option == "--to-blobs"), place)
    assert orders.take_visible() == sorted(STORED[flags])
    assert result.summary["sent"] == result.summary["total"] == len(STORED[flags])


def test_an_edit_on_its_way_through_a_pipe_is_what_is_sent(orders):
    orders.put("aGk")
    [record] = orders.run("drain", "--out", "-", "--allow-loss", "--base64").lines
    edited = json.dumps({**record, "text": "ho"}, indent=2)
    orders.run("restore", "-", "--ttl", "1h", input=gzip.compress(edited.encode()))
    [message] = orders.sdk.peek_messages()
    assert (message.content, round((message.expires_on - message.inserted_on).total_seconds())) == (
        "aG8=",
        3600,
    )


def test_repeats_are_sent_once_and_records_without_an_id_are_never_merged(orders, tmp_path):
    (tmp_path / "a").write_text(records("x", "x", "y", id="1") + records("z", "z"))
    (tmp_path / "b").write_text(records("x", id="1") + records("x", id="2"))
    assert orders.run("restore", "a", "b").summary["repeated"] == 2
    assert orders.take_visible() == ["x", "x", "y", "z", "z"]


def test_it_chooses(orders, tmp_path):
    old = records('{"c":"acme"}', '{"c":"zed"}', insertion_time="2020-01-01T00:00:00Z", encoding="base64")
    (tmp_path / "a").write_text(old + records('{"c":"acme","new":1}', insertion_time="2999-01-01T00:00:00Z"))
    assert orders.run("restore", "a", "--where", "c=acme", "--older-than", "7d").summary["skipped"] == 2
    assert orders.take_visible() == ["eyJjIjoiYWNtZSJ9"]


def test_records_that_do_not_name_their_encoding_take_the_flags(orders, tmp_path):
    (tmp_path / "a").write_text(records("hi"))
    (tmp_path / "b").write_bytes(b'id,text,wire_base64\r\n"1","ho",""\r\n')
    orders.run("restore", "a", "b", "--base64", "--charset", "utf-16le")
    assert orders.take_visible() == ["aABpAA==", "aABvAA=="]

    (tmp_path / "c").write_text(records("hi", encoding="plain"))
    assert "leave out --base64" in orders.fails("restore", "c", "--base64").stderr


def test_a_csv_that_a_spreadsheet_saved_needs_consent_only_if_a_body_changed(orders, tmp_path):
    orders.put("007", "=A1", "a;b")
    orders.run("drain", "--out", "a.csv")
    with (tmp_path / "a.csv").open(newline="") as file:
        rows = list(csv.reader(file))

    def save(change):
        with (tmp_path / "a.csv").open("w", newline="", encoding="utf-8-sig") as file:
            csv.writer(file, delimiter=";").writerows([[change(cell) for cell in row] for row in rows])

    save(lambda cell: cell.removeprefix("'"))
    orders.run("restore", "a.csv")
    assert orders.take_visible() == ["007", "=A1", "a;b"]

    save(lambda cell: "7" if cell == "007" else cell)
    assert re.search("line 2: .*--accept-edits", orders.fails("restore", "a.csv").stderr)
    assert orders.visible() == []
    orders.run("restore", "a.csv", "--accept-edits")
    assert orders.take_visible() == ["7", "=A1", "a;b"]


@pytest.mark.parametrize("through", ["bad", "-"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(
            records("a", "b").encode() + b'{"text":"c', "line 3: the record is cut short", id="torn"
        ),
        pytest.param(records("a", "x" * 70_000).encode(), "line 2: the message is too large", id="large"),
        pytest.param(records("a").encode("utf-16"), "UTF-16", id="utf-16"),
        pytest.param(gzip.compress(records("a").encode())[:-5], "cut short", id="cut gzip"),
        pytest.param(gzip.compress(b"\n" * (1 << 20)) * 2000, "1 MiB", id="bomb"),
    ],
)
def test_nothing_is_sent_unless_every_input_is_whole(orders, tmp_path, content, cause, through):
    (tmp_path / "good").write_text(records("good"))
    (tmp_path / "bad").write_bytes(content)
    with (tmp_path / "bad").open("rb") as file:
        result = orders.start("restore", "good", through, stdin=file.fileno()).wait()
    assert (result.status, orders.count()) == (1, 0)
    assert cause in result.stderr and "nothing was sent" in result.stderr


def test_an_endless_line_is_refused(orders):
    assert "1 MiB" in orders.fails("restore", "/dev/zero").stderr


def test_a_prefix_is_a_folder(orders, container):
    for name in ("logs/1.jsonl", "logs/sub/2.jsonl", "logs-old/3.jsonl"):
        orders.server.container(container).upload_blob(name, records(name))
    orders.run("restore", "--from-blobs", f"{container}/logs", "--concurrency", "1")
    assert orders.take_visible() == ["logs/1.jsonl", "logs/sub/2.jsonl"]
    assert "no blob lies under" in orders.fails("restore", "--from-blobs", f"{container}/log").stderr


def lines_left(summary, lines):
    left = set()
    for entry in summary["left"]:
        if found := re.search(r"line (\d+)( and all after it)?", entry):
            left |= set(range(int(found[1]), lines + 1)) if found[2] else {int(found[1])}
    return left


@pytest.mark.parametrize("trouble", ["signal", "refusal"])
def test_a_restore_that_is_cut_short_says_what_is_left(strict, tmp_path, trouble):
    (tmp_path / "a").write_text(records(*map(str, range(1, 601))))
    (tmp_path / "b").write_text(records("last"))

    def hinder(request):
        time.sleep(0.05)
        if trouble == "refusal" and b">20<" in request.body:
            return azure_error(403, "AuthorizationPermissionMismatch")

    watched = strict.through(hinder)
    restore = watched.start("restore", "a", "b", "--concurrency", "4")
    if trouble == "signal":
        wait_until(lambda: watched.proxy.count("POST") >= 10)
    result = restore.stop(signal.SIGINT) if trouble == "signal" else restore.wait()
    assert result.status == (130 if trouble == "signal" else 1)
    sent = {int(text) for text in strict.take_visible()}
    assert lines_left(result.summary, 600) == set(range(1, 601)) - sent
    assert result.summary["left"][-1].endswith('b"') and result.summary["sent"] == len(sent)


def test_a_job_restores_at_once_or_in_steps(orders, tmp_path):
    (tmp_path / "a").write_text(records("a"))
    step = orders.job()
    assert step("restore-queue", queue=orders.name, files=["a"])["sent"] == 1
    step("start-restore", queue=orders.name, files=["a"])
    wait_until(lambda: step("advance")["done"])
    assert step("stat-queue", queue=orders.name)["count"] == 2
    assert step("restore-queue", queue=orders.name, files=["../a"])["error"]["cause"] == "denied-by-host"
