"""Formats, output on a terminal, notices, and what never reaches standard error."""

import csv
import io
import json
import re
from base64 import b64encode
from hashlib import md5

import pytest
from azure.storage.blob import ContentSettings

from harness import KEY, PTY, STALL, azure_error, wait_until

WINDOW = 160
SIGNATURE = "CANARYcanary0123456789"


def rows(result):
    return list(csv.DictReader(io.StringIO(result.text, newline="")))


def test_queues_and_containers_are_listed_in_every_format(cli, queue, container):
    for command, name in ((["queue", "list", queue], queue), (["container", "list"], container)):
        assert name in cli.run(*command).text.splitlines()
        assert {"name": name} in cli.run(*command, "--format", "jsonl").lines
        assert {"name": name} in rows(cli.run(*command, "--format", "csv"))
        header, *names = cli.run(*command, "--format", "table").text.split()
        assert header == "name" and name in names


def test_objects_are_listed_in_every_format(cli, box, container):
    names = ["=1+1", 'a,"b"']
    for name in names:
        box.upload_blob(name, b"123")
    listed = rows(cli.run("blob", "list", container, "--format", "csv"))
    assert [(row["name"], row["size"]) for row in listed] == [("'=1+1", "3"), ('a,"b"', "3")]
    assert cli.run("blob", "list", container, "-o", "table").text.split()[:4] == [
        "size",
        "last_modified",
        "name",
        "3",
    ]
    shown = cli.run("blob", "list", container, "--format", "jsonl", stdout=PTY).text
    assert [json.loads(line)["name"] for line in shown.splitlines()] == names
    assert (
        rows(cli.run("blob", "stat", f"{container}/=1+1", "--format", "csv"))[0]["etag"] == listed[0]["etag"]
    )


def test_a_csv_listing_has_one_header_over_all_pages(azconn, fake):
    box = fake.blobs.create_container("box")
    for name in "abcde":
        box.upload_blob(name, b"")
    fake.configure(page_size=2, empty_pages=True)
    assert [row["name"] for row in rows(azconn.on(fake).run("blob", "list", "box", "-o", "csv"))] == [
        *"abcde"
    ]


def test_stat_is_readable_on_a_terminal(cli, box, container):
    settings = ContentSettings(content_type="text/plain", content_encoding="identity")
    box.upload_blob("a", bytes(2048), content_settings=settings, metadata={"team": "sales"}).acquire_lease()
    shown = cli.run("blob", "stat", f"{container}/a", stdout=PTY).text
    expected = {
        "size": "2.00 KiB (2,048 bytes)",
        "content_type": "text/plain",
        "content_encoding": "identity",
        "content_md5": b64encode(md5(bytes(2048)).digest()).decode(),
        "blob_type": "BlockBlob",
        "tier": "Hot",
        "lease_state": "leased",
        "metadata": "team=sales",
    }
    assert expected.items() <= dict(line.split(None, 1) for line in shown.splitlines()).items()


@pytest.mark.parametrize("body", ["word " * 200, "表" * 500, "a\nb" * 200])
def test_a_table_fits_the_window_and_only_a_window(cli, azurite, queue, body):
    azurite.queue(queue).send_message(body)
    _, row = cli.run("queue", "peek", queue, stdout=PTY).text.splitlines()
    assert WINDOW - 2 <= len(row) + row.count("表") <= WINDOW and row.endswith("…")
    assert body.strip().replace("\n", "\\n") in cli.run("queue", "peek", queue, "--format", "table").text


@pytest.mark.parametrize(
    ("bodies", "flags", "is_hinted"),
    [
        (['{"id":1}', "é"], [], True),
        (['{"id":1}'], ["--base64"], False),
        (['{"id":1}'], ["--quiet"], False),
        (["\x00\x01\x02\x03\x04\x05"], [], False),
    ],
)
def test_peek_hints_at_base64(cli, azurite, queue, bodies, flags, is_hinted):
    for body in bodies:
        azurite.queue(queue).send_message(b64encode(body.encode()).decode())
    assert ("--base64" in cli.run("queue", "peek", queue, *flags, stdout=PTY).stderr) == is_hinted
    assert cli.run("queue", "peek", queue, *flags).stderr == ""


def test_peek_gives_no_hint_for_words(cli, azurite, queue):
    azurite.queue(queue).send_message("password")
    assert cli.run("queue", "peek", queue, stdout=PTY).stderr == ""


def test_peek_says_why_it_shows_nothing(cli, azurite, queue):
    assert "is empty" in cli.run("queue", "peek", queue, stdout=PTY).stderr
    azurite.queue(queue).send_message("x", visibility_timeout=600)
    assert "counts 1, but all are hidden" in cli.run("queue", "peek", queue, stdout=PTY).stderr


def test_quiet_leaves_data_and_problems(cli, azurite, queue, container):
    assert cli.run("-q", "queue", "put", queue, "--lines", "-", input="a\n").stderr == ""
    assert cli.run("blob", "put", f"{container}/a", "-", "-q", input="a", stderr=PTY).stderr == ""
    result = cli.run("queue", "get", queue, "--release", "--quiet")
    assert (result.lines[0]["text"], result.stderr) == ("a", "")
    [line] = cli.fails("queue", "drain", queue, "--exec", "false", "--max", 1, "-q").stderr.splitlines()
    assert line.startswith("azconn: warning: ")


def test_a_stalled_request_gets_one_line(azconn, azurite, intercept, queue):
    stalled = intercept(azurite, lambda _: STALL)
    process = azconn.on(stalled).start("queue", "count", queue)
    wait_until(lambda: process.stderr.endswith("\n"))
    [line] = process.stop().stderr.splitlines()
    assert line.startswith("azconn: warning: ") and "10 s" in line


def test_an_outage_and_its_end_get_a_line_each(azconn, azurite, intercept, queue):
    azurite.queue(queue).send_message("a")
    down = intercept(azurite, lambda _: azure_error(503, "ServerBusy"))
    process = azconn.on(down).start("queue", "drain", queue, "--out", "a.jsonl", "--follow", "--max", 1)
    wait_until(lambda: process.stderr)
    down.handler = None
    result = process.wait()
    start, end, _ = result.stderr.splitlines()
    assert result.status == 0 and "503" in start and "503" not in end


@pytest.mark.parametrize(("flags", "lines"), [([], 0), (["-v"], 1)])
def test_a_retry_is_shown_only_on_request(azconn, azurite, intercept, queue, flags, lines):
    flaky = intercept(azurite, lambda _: azure_error(503, "ServerBusy") if flaky.count() == 1 else None)
    assert azconn.on(flaky).run("queue", "count", queue, *flags).stderr.count("retrying") == lines


def test_a_poisoning_is_reported_with_its_copy(cli, azurite, queue):
    sent = azurite.queue(queue).send_message("private body")
    error = cli.fails("queue", "drain", queue, "--exec", "false", "--max-attempts", 1).stderr
    [copy] = azurite.queue(f"{queue}-poison").peek_messages()
    [line] = [line for line in error.splitlines() if copy.id in line]
    assert sent.id in line and "poison" in line and "private body" not in error


@pytest.mark.parametrize(
    "command",
    [
        "SECRET",
        "queue SECRET",
        "queue count abc SECRET",
        "queue count SECRET",
        "queue count abc --profile SECRET",
        "queue count abc --account SECRET --queue-endpoint MOCK",
        "queue count abc --timeout SECRET",
        "queue count abc --auth SECRET",
        "queue count abc --SECRET",
        "queue peek abc --columns SECRET",
        "queue put abc --file SECRET",
        "queue drain abc --out missing/SECRET",
        "blob put abc/a SECRET",
        "blob stat abc/SECRET",
        "blob put abc/a - --metadata SECRET",
        "container delete SECRET",
        "run SECRET",
    ],
)
def test_a_secret_in_the_wrong_place_is_not_echoed(azconn, intercept, command):
    mock = intercept(None, lambda _: azure_error(404, "ContainerNotFound"))
    url = f"{mock.endpoints['blob']}/box/a?sv=2023-11-03&sp=r&sig={SIGNATURE}"
    command = command.replace("MOCK", mock.endpoints["queue"])
    for secret in (mock.connection_string, url, KEY):
        result = azconn.on(mock).fails("-vv", *command.replace("SECRET", secret).split())
        assert not re.search(f"{SIGNATURE}|{KEY[:12]}|{KEY[-20:]}", result.stderr + result.text)


@pytest.mark.parametrize(
    ("command", "spelt"),
    [
        ("blob put {container}/a -", "--overwrite"),
        ("blob get {container}/a file", "--overwrite"),
        ("blob get {container}/a new --delete --limit 1", "--limit"),
        ("blob delete {container}/a", "--with-snapshots"),
        ("blob list {name}", "azconn container create"),
        ("queue count {name}", "azconn queue create"),
        ("queue peek {queue} --base64", "--binary"),
        ("queue peek {queue} --charset utf-16", "--base64"),
        ("queue get {queue} --visibility 0", "--visibility"),
        ("queue drain {queue} --exec true --max-attempts 0", "--max-attempts"),
        ("queue drain {queue} --exec true --concurrency 0", "--concurrency"),
        ("queue count {queue} --auth token", "AZCONN_TOKEN"),
    ],
)
def test_advice_names_what_one_types(cli, azurite, queue, box, container, name, tmp_path, command, spelt):
    box.upload_blob("a", b"123").create_snapshot()
    azurite.queue(queue).send_message("/w==")
    (tmp_path / "file").write_text("x")
    error = cli.fails(*command.format(container=container, queue=queue, name=name).split(), input="x").stderr
    assert spelt in error and "`" not in error


def test_a_backtick_in_a_name_is_left_alone(cli, container):
    assert "`overwrite`" in cli.fails("blob", "stat", f"{container}/`overwrite`").stderr
