"""Help, aliases, where options may stand, which a command takes, and the values that they take."""

import re
from datetime import timedelta

import pytest

from harness import json_lines

CODING = ["--base64", "--binary", "--charset utf-8"]
MESSAGE_OPTIONS = [*CODING, "--columns id", "--format csv", "--batch 4", "--if-exists unique"]
HELD = "--id a --pop-receipt b"
NOT_OBEYED = {
    **dict.fromkeys(
        ["queue count abc", "queue create abc", "queue delete abc -y", "queue clear abc -y"], MESSAGE_OPTIONS
    ),
    f"queue ack abc {HELD}": MESSAGE_OPTIONS,
    f"queue update abc {HELD}": MESSAGE_OPTIONS,
    "queue list": [*CODING, "--columns id", "--batch 4", "--if-exists unique"],
    "queue put abc --lines a.csv": ["--format csv", "--columns id", "--batch 4", "--if-exists unique"],
    "queue move abc def": ["--columns id", "--format csv", "--if-exists unique"],
    "queue peek abc": ["--if-exists unique"],
    "queue get abc": ["--if-exists unique"],
    "queue drain abc --out a": ["--if-exists unique", "--max-attempts 2", "--max-deliveries 2"],
    "queue drain abc --to-dir a": ["--format csv", "--columns text", "--allow-loss", "--poison-queue def"],
    "queue drain abc --exec true": ["--format csv", "--columns text", "--allow-loss", "--if-exists unique"],
    "blob put abc/x --exec true": ["--growing"],
    "container create abc": ["--service adls"],
}


@pytest.mark.parametrize("command", NOT_OBEYED)
def test_an_option_that_would_do_nothing_is_refused(azconn, azurite, intercept, command):
    proxy = intercept(azurite)
    group, *rest = command.split()
    for option in map(str.split, NOT_OBEYED[command]):
        for words in ([group, *rest, *option], [group, *option, *rest]):
            result = azconn.on(proxy).fails(*words)
            assert result.status == 2 and option[0] in result.stderr, words
    assert not proxy.requests


@pytest.mark.parametrize("option", CODING)
def test_a_move_that_chooses_nothing_refuses_to_decode(azconn, azurite, intercept, option):
    proxy = intercept(azurite)
    assert option.split()[0] in azconn.on(proxy).fails("queue", "move", "abc", "def", *option.split()).stderr
    assert not proxy.requests


def test_allowing_a_loss_needs_a_delete(azconn):
    result = azconn.fails("blob", "get", "abc/x", "-", "--allow-loss")
    assert result.status == 2 and "--delete" in result.stderr


def test_a_command_without_a_connection_refuses_its_options(azconn):
    assert "--queue-endpoint" in azconn.run("completions", "bash").text
    assert "connects to nothing" in azconn.fails("completions", "bash", "--profile", "x").stderr


@pytest.mark.parametrize(
    "words",
    [
        "queue --base64 --columns text peek QUEUE",
        "queue --columns=text --base64 peek QUEUE",
        "--timeout 5 queue --charset utf-8 --base64 peek --columns text QUEUE",
        "queue --format jsonl --timeout 5 peek QUEUE --base64 --columns text",
    ],
)
def test_options_may_stand_before_their_command(cli, azurite, queue, words):
    azurite.queue(queue).send_message("aGk=")
    assert cli.run(*words.replace("QUEUE", queue).split()).lines == [{"text": "hi"}]


def test_a_value_that_is_a_commands_name_stays_a_value(azconn, azurite, queue, tmp_path):
    (tmp_path / "config.toml").write_text(f'[blob]\nconnection_string = "{azurite.connection_string}"\n')
    cli = azconn.with_env(AZCONN_CONFIG="config.toml")
    assert cli.run("--profile", "blob", "queue", "count", queue).text == "0\n"


def test_help_has_the_commands_own_options_and_one_line_for_the_connections(azconn):
    shown = azconn.run("queue", "count", "--help").text
    assert len(shown.splitlines()) <= 16
    assert re.findall(r"^ +(?:-\w, )?(--[\w-]+)", shown, re.M) == ["--quiet", "--verbose", "--help"]
    assert "azconn check --help" in shown and "--queue-endpoint" in azconn.run("check", "--help").text
    assert azconn.run("help", "queue", "count").text == shown


@pytest.mark.parametrize(
    ("command", "first", "second"),
    [("queue put", "<QUEUE>", "TEXT"), ("queue drain", "<QUEUE>", "--out"), ("blob put", "<OBJECT>", "FILE")],
)
def test_usage_shows_the_arguments_in_their_order(azconn, command, first, second):
    [usage] = re.findall("^Usage: .*", azconn.run(*command.split(), "--help").text, re.M)
    assert usage.index(first) < usage.index(second)


def test_the_usual_aliases_work(cli, azurite, queue, box, tmp_path):
    cli.run("queue", "send", queue, "one")
    assert cli.run("queue", "ls", queue).text == f"{queue}\n"
    assert cli.run("queue", "peek", queue, "-o", "csv", "--columns", "text").text == 'text\r\n"one"\r\n'
    cli.run("queue", "drain", queue, "-o", "a.jsonl", "--columns", "text")
    cli.run("queue", "rm", queue)
    assert not list(azurite.queues.list_queues(queue))

    name = f"{box.container_name}/a"
    cli.run("blob", "upload", name, "a.jsonl")
    cli.run("blob", "download", name, "-o", "copy")
    assert [line["text"] for line in json_lines(tmp_path / "copy")] == ["one"]
    assert [line["name"] for line in cli.run("blob", "ls", box.container_name).lines] == ["a"]
    cli.run("blob", "rm", name)
    assert box.container_name in cli.run("container", "ls").text.split()
    cli.run("container", "rm", box.container_name)
    assert not box.exists()


def test_a_drain_does_not_take_a_format_for_its_file(cli, azurite, queue, tmp_path):
    azurite.queue(queue).send_message("stays")
    assert "--format" in cli.fails("queue", "drain", queue, "-o", "json").stderr
    assert azurite.queue(queue).peek_messages() and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("written", "seconds"), [("90", 90), ("90s", 90), ("5m", 300), ("2h", 7200), ("1d", 86_400)]
)
def test_every_duration_takes_units(azconn, azurite, intercept, queue, written, seconds):
    proxy = intercept(azurite)
    cli = azconn.on(proxy)
    cli.run("queue", "put", queue, "later", "--delay", written, "--timeout", written)
    cli.run("queue", "put", queue, "now", "--ttl", written)
    [held] = cli.run("queue", "get", queue, "--visibility", written).lines
    receipt = ["--id", held["id"], "--pop-receipt", held["pop_receipt"]]
    cli.run("queue", "update", queue, *receipt, "--visibility", written, check=False)
    cli.run("queue", "drain", queue, "--out", "a.jsonl", "--visibility", written)

    assert proxy.count("POST", messagettl=str(seconds)) == 1
    asked = [
        (r.method, r.query["visibilitytimeout"]) for r in proxy.requests if "visibilitytimeout" in r.query
    ]
    assert {method for method, _ in asked} == {"POST", "GET", "PUT"}
    assert {value for _, value in asked} - {"0"} == {str(seconds)}


def test_a_time_to_live_may_be_long_or_endless(cli, azurite, queue):
    for ttl in ("30d", "-1"):
        cli.run("queue", "put", queue, "x", "--ttl", ttl)
    month, endless = azurite.queue(queue).peek_messages(2)
    assert (month.expires_on - month.inserted_on, endless.expires_on.year) == (timedelta(days=30), 9999)


@pytest.mark.parametrize("written", ["soon", "5x", "-5", "500ms", "", "99999999999999999999"])
def test_a_bad_duration_is_explained(azconn, written):
    result = azconn.fails("queue", "put", "abc", "x", f"--ttl={written}")
    assert result.status == 2 and "--ttl" in result.stderr and "invalid digit" not in result.stderr


@pytest.mark.parametrize(
    ("written", "size"), [("1024", 1024), ("1K", 1024), ("2kib", 2048), ("1M", 1 << 20), ("1G", 3 << 19)]
)
def test_a_size_takes_units(cli, box, written, size):
    box.upload_blob("a", bytes(3 << 19))
    assert len(cli.run("blob", "get", f"{box.container_name}/a", "-", "--limit", written).stdout) == size


def test_a_bad_size_is_explained(azconn):
    assert "1K, 1M or 1G" in azconn.fails("blob", "get", "abc/a", "-", "--limit", "big").stderr
