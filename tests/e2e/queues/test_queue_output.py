"""JSON lines, CSV, tables, terminals and the summary."""

import csv
import io
import signal
from base64 import b64decode, b64encode

import pytest

from harness import PTY, json_lines, wait_until

FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1"]


def rows(data):
    return list(csv.DictReader(io.StringIO(data.decode(), newline="")))


def test_csv_reads_back_exactly(orders):
    sent = ['say "hi", twice', "two\nlines", "cr\r\nlf", "", " pad ", "😀;x"]
    orders.put(*sent)
    table = rows(orders.run("get", "--format", "csv").stdout)
    assert [row["text"] for row in table] == sent
    assert len(table[0]) == 7


@pytest.mark.parametrize("columns", ["text,id", "MessageContent,MessageId", "Text, Id"])
def test_columns_are_chosen_and_ordered(orders, columns):
    [id] = orders.put("a")
    assert orders.run("peek", "--columns", columns).text == f'{{"text":"a","id":"{id}"}}\n'
    assert orders.run("peek", "--columns", columns, "--format", "csv").text == f'text,id\r\n"a","{id}"\r\n'


def test_columns_take_the_names_of_other_connectors(orders):
    orders.put("a")
    names = "Id,Text,InsertionTime,ExpirationTime,NextVisibleTime,DequeueCount,PopReceipt"
    [line] = orders.run("get", "--columns", names).lines
    assert len(line) == 7 and all(line.values())


def test_an_unknown_column_is_refused_before_anything_is_hidden(orders):
    orders.put("a")
    assert "dequeue_count" in orders.fails("get", "--columns", "colour").stderr
    assert orders.visible() == ["a"]


def test_csv_formulas_stay_text_and_an_archive_can_undo_that(orders, tmp_path):
    orders.put(*FORMULAS, "'=already")
    defused = [f"'{formula}" for formula in [*FORMULAS, "=already"]]
    assert [row["text"] for row in rows(orders.run("peek", "--format", "csv").stdout)] == defused
    orders.run("drain", "--format", "csv", "--out", "a.csv")
    table = rows((tmp_path / "a.csv").read_bytes())
    assert [row["text"] for row in table] == defused
    assert [b64decode(row["wire_base64"]).decode() for row in table] == [*FORMULAS, ""]


def test_a_terminal_gets_a_table(orders):
    [id] = orders.put("hello")
    header, row = orders.run("peek", stdout=PTY).text.splitlines()
    assert header.split() == ["id", "insertion_time", "dequeue_count", "text"]
    assert row.startswith(id) and row.index("hello") == header.index("text")


@pytest.mark.parametrize(
    "command",
    [
        ("peek",),
        ("get",),
        ("peek", "--format", "jsonl"),
        ("peek", "--format", "csv"),
        ("drain", "--out", "-", "--allow-loss", "--format", "csv"),
    ],
)
def test_a_terminal_gets_no_control_codes_from_a_message(orders, command):
    codes = "\x1b\x07\x08\x7f\x9b\u202e"
    orders.put(b64encode(f"start{codes}end".encode()).decode())
    shown = orders.run(*command, "--base64", stdout=PTY).text
    assert "start" in shown and "end" in shown
    assert not set(codes) & set(shown)


@pytest.mark.parametrize(
    ("args", "remedy"), [(("--format", "table"), "jsonl"), (("--columns", "id"), "text")]
)
def test_a_drain_refuses_output_that_would_lose_the_body(orders, tmp_path, args, remedy):
    orders.put("a")
    assert remedy in orders.fails("drain", "--out", "a.out", *args).stderr
    assert orders.visible() == ["a"] and not (tmp_path / "a.out").exists()


def test_a_drain_writes_the_chosen_columns(orders, tmp_path):
    orders.put("a")
    orders.run("drain", "--out", "a.jsonl", "--columns", "text,dequeue_count")
    assert json_lines(tmp_path / "a.jsonl") == [{"text": "a", "dequeue_count": 1, "encoding": "plain"}]


def test_the_summary_is_one_json_line_off_a_terminal(orders):
    orders.fill(3)
    result = orders.run("drain", "--out", "a.jsonl")
    summary = result.summary
    assert result.stdout == b"" and result.stderr.count("\n") == 1
    assert summary.pop("seconds") >= 0
    counts = {"received": 3, "delivered": 3, "deleted": 3, "failed": 0, "poisoned": 0, "lost_leases": 0}
    assert summary == {"queue": orders.name, **counts, "remaining": 0, "stop_reason": "empty"}


def test_a_terminal_gets_progress_and_then_a_sentence(orders):
    orders.fill(3)
    process = orders.start("drain", "--out", "a.jsonl", "--follow", "--max", 10, stderr=PTY)
    wait_until(lambda: "3/10 messages" in process.stderr)
    shown = process.stop(signal.SIGINT).stderr
    assert f"{orders.name}: 3 received, 3 delivered, 3 deleted, 0 failed" in shown
    assert "interrupted" in shown and "{" not in shown
