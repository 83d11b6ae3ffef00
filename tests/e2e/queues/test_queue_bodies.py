"""Encodings and character sets. Nothing is guessed or replaced."""

from base64 import b64encode

import pytest

from harness import json_lines


def test_plain_text_that_looks_like_base64_is_left_alone(orders):
    orders.put("ping", "b25l", "\ufeffmark")
    assert [line["text"] for line in orders.run("peek").lines] == ["ping", "b25l", "\ufeffmark"]


@pytest.mark.parametrize(
    "command",
    [
        ("peek",),
        ("get", "--release"),
        ("drain", "--out", "-", "--allow-loss"),
        ("drain", "--exec", """printf '{"text":"%s"}\\n' "$(cat)" """),
    ],
)
def test_an_undecodable_message_is_named_and_its_neighbours_are_delivered(orders, command):
    ids = orders.put("b25l", '{"n":2}', "dHdv")
    result = orders.fails(*command, "--base64")
    assert [line["text"] for line in result.lines] == ["one", "two"]
    assert ids[1] in result.stderr and "not base64" in result.stderr
    assert '{"n":2}' in orders.visible()
    assert orders.count() == (1 if command[0] == "drain" else 3)


def test_a_file_drain_gets_past_many_undecodable_messages(orders, tmp_path):
    bad = orders.fill(70, "!")
    orders.put("b25l")
    summary = orders.fails("drain", "--base64", "--out", "a.jsonl").summary
    assert (summary["failed"], summary["deleted"]) == (70, 1)
    assert [line["text"] for line in json_lines(tmp_path / "a.jsonl")] == ["one"]
    assert orders.take_visible() == bad


def test_base64_that_is_not_text_is_refused_and_not_replaced(orders):
    orders.put("ping")
    result = orders.fails("peek", "--base64")
    assert result.stdout == b"" and "--binary" in result.stderr


def test_binary_keeps_the_bytes(orders, tmp_path):
    [id] = orders.put("ping")
    assert orders.run("peek", "--binary").lines[0]["base64"] == "ping"
    orders.run("drain", "--binary", "--to-dir", "in")
    assert (tmp_path / f"in/{id}.bin").read_bytes() == b"\xa6\x29\xe0"


def test_utf16_read_as_utf8_keeps_its_nuls(orders):
    orders.put("aABpAA==")
    assert orders.run("peek", "--base64").lines[0]["text"] == "h\0i\0"


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("utf-8", "utf-8", "a\x01b 😀"),
        ("UTF-16", "utf-16le", "hi"),
        ("utf-16be", "utf-16be", "hi 😀"),
        ("Windows-1252", "cp1252", "€ café"),
        ("shift_jis", "shift_jis", "日本語"),
    ],
)
def test_character_sets_agree_with_python(orders, label, codec, text):
    orders.run("put", text, "--base64", "--charset", label)
    assert orders.visible() == [b64encode(text.encode(codec)).decode()]
    assert orders.run("peek", "--base64", "--charset", label).lines[0]["text"] == text


@pytest.mark.parametrize(
    ("wire", "charset"),
    [("aGk", "utf-8"), ("aGk=\n", "utf-8"), ("//5oAGkA", "utf-16"), ("/v8AaABp", "utf-16")],
)
def test_an_archive_keeps_wire_text_that_decoding_would_lose(orders, tmp_path, wire, charset):
    orders.put(wire)
    orders.run("drain", "--base64", "--charset", charset, "--out", "a.jsonl")
    [line] = json_lines(tmp_path / "a.jsonl")
    assert (line["text"], line["wire_text"]) == ("hi", wire)


def test_a_folder_keeps_wire_text_too(orders, tmp_path):
    [id] = orders.put("aGk")
    orders.run("drain", "--base64", "--to-dir", "in")
    saved = {path.name: path.read_text() for path in (tmp_path / "in").iterdir()}
    assert saved == {f"{id}.txt": "hi", f"{id}.wire": "aGk", f".{id}.encoding": "base64"}


@pytest.mark.parametrize(
    ("args", "remedy"),
    [
        (("x", "--base64", "--charset", "klingon"), "utf-8"),
        (("x", "--charset", "utf-16"), "--base64"),
        (("😀", "--base64", "--charset", "windows-1252"), "UTF-8"),
    ],
)
def test_a_character_set_that_cannot_serve_is_refused(orders, args, remedy):
    assert remedy in orders.fails("put", *args).stderr
    assert orders.count() == 0
