"""Messages go where the user meant, or nowhere."""

import csv
import gzip
import io
import os
import zipfile

import pytest
from queue_support import names, saved

from harness import json_lines, wait_until
from harness.runner import BINARY

LOCAL_PATHS = [
    ("drain", "--to-dir"),
    ("drain", "--out"),
    ("get", "--to-dir"),
    ("put", "--lines"),
    ("put", "--file"),
]


@pytest.mark.parametrize(("command", "flag"), LOCAL_PATHS)
def test_a_url_is_not_a_local_path(orders, tmp_path, command, flag):
    orders.put("a")
    error = orders.fails(command, flag, f"{orders.server.endpoints['blob']}/box/in").stderr
    assert "URL" in error and ("--to-blobs" if flag in ("--to-dir", "--out") else "azconn blob") in error
    assert (orders.visible(), names(tmp_path)) == (["a"], [])


@pytest.mark.parametrize(
    "url",
    [
        "http://127.0.0.1:1/account/box/",
        "HTTPS://127.0.0.1:1/account/box",
        " https://127.0.0.1:1/account/box",
        "abfss://box@127.0.0.1:1/in",
        "wasbs://box@127.0.0.1:1/in",
        "az://box/in",
        "file:///in",
    ],
)
def test_no_kind_of_url_becomes_a_folder(orders, tmp_path, url):
    orders.put("a")
    assert "URL" in orders.fails("drain", "--to-dir", url).stderr
    assert (orders.visible(), names(tmp_path)) == (["a"], [])


def test_a_queue_given_as_a_folder_points_to_move(orders, name):
    assert (
        "queue move" in orders.fails("drain", "--to-dir", f"{orders.server.endpoints['queue']}/{name}").stderr
    )


def test_a_colon_in_a_name_makes_no_url(orders, tmp_path):
    orders.put("a")
    orders.run("drain", "--out", "day:1 12:00.jsonl")
    assert saved(tmp_path / "day:1 12:00.jsonl") == ["a"]


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("a.jsonl", data)
    return buffer.getvalue()


RECORD = b'{"id":"1","text":"old"}\n'
FOREIGN = {
    "gzip": gzip.compress(RECORD),
    "zip": zipped(RECORD),
    "database": b"SQLite format 3\0" + bytes(4080),
    "script": b"#!/bin/sh\necho hello\n",
    "table": b"name,price\r\ntea,3\r\n",
    "array": b'[{"id":"1","text":"old"}]\n',
    "document": b'{\n  "id": "1",\n  "text": "old"\n}\n',
    "log": b'{"level":"info","message":"started"}\n',
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_a_file_that_is_no_archive_is_left_alone(orders, tmp_path, kind):
    (tmp_path / "theirs").write_bytes(FOREIGN[kind])
    orders.put("a")
    for format in ("jsonl", "csv"):
        assert "new file" in orders.fails("drain", "--out", "theirs", "--format", format).stderr
    assert ((tmp_path / "theirs").read_bytes(), names(tmp_path)) == (FOREIGN[kind], ["theirs"])
    assert [message.dequeue_count for message in orders.sdk.peek_messages(32)] == [0]


@pytest.mark.parametrize("name", ["export", "export.csv"])
def test_a_drain_does_not_append_to_a_csv_export(orders, tmp_path, name):
    orders.put("a")
    orders.run("get", "--release", "--format", "csv", stdout=tmp_path / name)
    before = (tmp_path / name).read_bytes()
    assert "new file" in orders.fails("drain", "--out", name).stderr
    assert ((tmp_path / name).read_bytes(), orders.visible()) == (before, ["a"])


@pytest.mark.parametrize("name", ["q.csv", "Q.CSV"])
def test_a_csv_name_chooses_csv(orders, tmp_path, name):
    for text in "ab":
        orders.put(text)
        orders.run("drain", "--out", name)
    with (tmp_path / name).open(newline="") as file:
        assert [row["text"] for row in csv.DictReader(file)] == ["a", "b"]


def test_a_format_that_is_given_beats_the_name(orders, tmp_path):
    orders.put("a")
    orders.run("drain", "--out", "q.csv", "--format", "jsonl")
    assert saved(tmp_path / "q.csv") == ["a"]


@pytest.mark.parametrize("name", ["day.jsonl.gz", "day.csv.GZ", "day.zip", "day.zst", "day.xz", "day.bz2"])
def test_a_compressed_name_gets_no_plain_text(orders, tmp_path, name):
    orders.put("a")
    assert "compress" in orders.fails("drain", "--out", name).stderr
    assert (orders.visible(), names(tmp_path)) == (["a"], [])


@pytest.mark.parametrize("choice", ["profile", "endpoint", "url"])
def test_a_handler_acts_on_the_account_that_the_drain_chose(orders, strict, tmp_path, choice):
    """The environment names Azurite and the drain the fake. Both have a queue of the same name."""
    strict.put("a")
    replies = strict.sibling(orders.name)
    replies.sdk.create_queue()
    (tmp_path / "config.toml").write_text(f'[two]\nconnection_string = "{strict.server.connection_string}"\n')
    endpoint = strict.server.endpoints["queue"]
    args = {
        "profile": (strict.name, "--profile", "two"),
        "endpoint": (strict.name, "--queue-endpoint", endpoint),
        "url": (f"{endpoint}/{strict.name}?{strict.server.sas()}",),
    }
    cli = orders.cli.with_env(AZCONN_CONFIG="config.toml")
    cli.run("queue", "drain", *args[choice], "--exec", f"cd /; '{BINARY}' queue put {replies.name} -")
    assert (replies.visible(), orders.visible()) == (["a"], [])


def test_a_handler_may_choose_another_account(orders, strict, tmp_path):
    strict.put("a")
    profiles = {"one": orders.server.connection_string, "two": strict.server.connection_string}
    lines = [f'[{name}]\nconnection_string = "{settings}"\n' for name, settings in profiles.items()]
    (tmp_path / "config.toml").write_text("".join(lines))
    cli = strict.cli.with_env(AZCONN_CONFIG="config.toml", AZURE_STORAGE_CONNECTION_STRING=None)
    handler = f"'{BINARY}' queue put {orders.name} - --profile one"
    cli.run("queue", "drain", strict.name, "--profile", "two", "--exec", handler)
    assert (orders.visible(), strict.count()) == (["a"], 0)


# Standard output is an archive like any other, or else it counts as a pipe.


def test_output_to_a_file_that_azconn_may_not_open_counts_as_a_pipe(orders, tmp_path):
    """As under `sudo -u`, or systemd's `User=` with `StandardOutput=append:`."""
    orders.put("a")
    archive, bound = tmp_path / "a.jsonl", orders.bound_by_modes()
    with archive.open("ab") as file:
        archive.chmod(0)
        assert "--allow-loss" in bound.fails("drain", "--out", "-", stdout=file.fileno()).stderr
        assert orders.visible() == ["a"]
        bound.run("drain", "--out", "-", "--allow-loss", stdout=file.fileno())
    archive.chmod(0o600)
    assert (saved(archive), orders.count()) == (["a"], 0)


@pytest.mark.parametrize("out", ["-", "/dev/stdout", "/dev/fd/1"])
def test_output_to_a_file_that_has_no_name_counts_as_a_pipe(orders, tmp_path, out):
    orders.put("a")
    with (tmp_path / "a.jsonl").open("ab") as file:
        (tmp_path / "a.jsonl").unlink()
        orders.fails("drain", "--out", out, stdout=file.fileno())
    assert (orders.visible(), names(tmp_path)) == (["a"], [])


@pytest.mark.parametrize("remove", [os.unlink, lambda path: os.rename(path, f"{path}.1")], ids=["rm", "mv"])
def test_redirected_output_that_loses_its_name_stops_the_deletes(orders, tmp_path, remove):
    orders.put("a")
    process = orders.start("drain", "--out", "-", "--follow", "--max", 2, stdout=tmp_path / "a.jsonl")
    wait_until(lambda: orders.count() == 0)
    remove(tmp_path / "a.jsonl")
    orders.put("b")
    assert (process.wait().status, orders.visible()) == (1, ["b"])


def test_redirected_output_is_checked_and_mended(orders, tmp_path):
    orders.put("new")
    (tmp_path / "theirs").write_bytes(FOREIGN["gzip"])
    with (tmp_path / "theirs").open("ab") as file:
        assert "new file" in orders.fails("drain", "--out", "-", stdout=file.fileno()).stderr
    (tmp_path / "a.jsonl").write_bytes(RECORD + b'{"id":"2","te')
    with (tmp_path / "a.jsonl").open("ab") as file:
        assert "a.jsonl.cut-" in orders.run("drain", "--out", "-", stdout=file.fileno()).stderr
    assert saved(tmp_path / "a.jsonl") == ["new", "old"]


def test_a_log_that_gets_summaries_too_can_be_continued(orders, tmp_path):
    """As a cron job's `>> log 2>&1` makes it, with an empty queue the first time."""
    for texts in ("", "a", "b"):
        orders.put(*texts)
        with (tmp_path / "log").open("ab") as log:
            orders.run("drain", "--out", "-", stdout=log.fileno(), stderr=log.fileno())
    assert [line["text"] for line in json_lines(tmp_path / "log") if "text" in line] == ["a", "b"]


@pytest.mark.parametrize(
    "args",
    [
        ("drain", "{queue}", "--to-dir", "{url}"),
        ("drain", "{queue}", "--out", "{url}"),
        ("drain", "{queue}", "--out", "a.jsonl", "--columns", "{settings}"),
        ("drain", "{queue}", "--exec", "true", "--poison-queue", "{settings}"),
        ("drain", "{queue}", "--exec", "true", "--profile", "{settings}"),
        ("put", "{queue}", "--lines", "{url}"),
        ("put", "{queue}", "--file", "{settings}"),
        ("put", "{queue}", "a", "{url}"),
        ("move", "{queue}", "{settings}"),
        ("peek", "{settings}"),
        ("peek", "{queue}", "--base64", "--charset", "{settings}"),
    ],
    ids=" ".join,
)
def test_a_secret_in_the_wrong_place_is_not_echoed(orders, tmp_path, args):
    secret = "c2VjcmV0c2VjcmV0c2VjcmV0"
    places = {
        "queue": orders.name,
        "url": f"{orders.server.endpoints['blob']}/box/in?sv=2023-11-03&sp=r&sig={secret}%3D",
        "settings": f"AccountName=other;AccountKey={secret}==",
    }
    result = orders.cli.fails("queue", *(arg.format(**places) for arg in args))
    assert secret not in result.stderr + result.text and names(tmp_path) == []
