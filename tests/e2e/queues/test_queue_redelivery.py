"""A verdict belongs to one delivery of one body. A rival may rewrite a message whose lease has lapsed."""

import signal
import threading
import time

import pytest
from queue_support import AWAIT_GO, BUSY, is_receive, saved

from harness import json_lines, wait_until


class Outage:
    """From the first `method` on, refuses everything. After `ease()`, only that, until B has come."""

    def __init__(self, method):
        self.method = method
        self.begun, self.eased, self.gave_b = (threading.Event() for _ in range(3))

    def __call__(self, request):
        if request.method == self.method:
            self.begun.set()
        if not self.begun.is_set() or self.gave_b.is_set():
            return None
        if not (self.eased.is_set() and is_receive(request)):
            return BUSY
        response = request.forward()
        if b">B<" in response.body:
            self.gave_b.set()
        return response

    def rewrite_meanwhile(self, queue):
        wait_until(self.begun.is_set)
        queue.rewrite("B")
        self.eased.set()


DELIVERED = {
    "file": (("--out", "a.jsonl"), lambda folder, _: saved(folder / "a.jsonl")),
    "folder": (
        ("--to-dir", "in", "--if-exists", "unique"),
        lambda folder, _: [path.read_text() for path in (folder / "in").iterdir()],
    ),
    "pipe": (("--out", "-", "--allow-loss"), lambda _, out: [line["text"] for line in json_lines(out)]),
    "command": (("--exec", "cat", "--concurrency", 2), lambda _, out: out.decode()),
}


@pytest.mark.parametrize("destination", DELIVERED)
def test_a_body_rewritten_before_the_delete_is_delivered_too(strict, tmp_path, destination):
    args, delivered = DELIVERED[destination]
    strict.put("A")
    outage = Outage("DELETE")
    process = strict.through(outage).start("drain", *args, "--follow", "--visibility", 1)
    outage.rewrite_meanwhile(strict)
    wait_until(lambda: strict.count() == 0)
    assert set(delivered(tmp_path, process.stop().stdout)) == {"A", "B"}


@pytest.mark.parametrize("refused", ["POST", "DELETE"], ids=["during the copy", "after the copy"])
def test_a_body_rewritten_during_a_move_is_moved_too(strict, target, refused):
    strict.put("A")
    outage = Outage(refused)
    process = strict.through(outage).start("move", target.name, "--follow", "--visibility", 1)
    outage.rewrite_meanwhile(strict)
    wait_until(lambda: strict.count() == 0)
    process.stop()
    assert "B" in target.take_visible()


def test_a_rewritten_body_that_cannot_be_saved_stays(strict, tmp_path):
    [id] = strict.put("A")
    outage = Outage("DELETE")
    process = strict.through(outage).start("drain", "--to-dir", "in", "--follow", "--visibility", 1)
    outage.rewrite_meanwhile(strict)
    wait_until(lambda: "--if-exists" in process.stderr or strict.count() == 0)
    process.stop()
    strict.skip(60)
    assert ((tmp_path / f"in/{id}.txt").read_text(), strict.visible()) == ("A", ["B"])


def test_a_body_rewritten_while_the_old_one_is_poisoned_gets_its_own_attempt(strict, tmp_path):
    strict.put("A")
    outage = Outage("POST")
    handler = ("--exec", "grep B >> handled", "--max-attempts", 1, "--concurrency", 2)
    process = strict.through(outage).start("drain", *handler, "--follow", "--visibility", 1)
    outage.rewrite_meanwhile(strict)
    wait_until(lambda: strict.count() == 0)
    process.stop()
    assert (tmp_path / "handled").read_text() == "B\n"
    assert not strict.poison.exists() or "B" not in strict.poison.visible()


def rewrite_under_a_handler(queue, folder, status_for_a, status_for_b, *args):
    """Freezes azconn while a handler has A, and lets that handler end between B's arrival and B's verdict."""
    queue.put("A")
    gave_b = threading.Event()

    def watch(request):
        response = request.forward()
        if is_receive(request) and b">B<" in response.body:
            gave_b.set()
        return response

    handler = (
        f"if grep -q A; then touch a; {AWAIT_GO}; exit {status_for_a}; fi; "
        f"{AWAIT_GO}; sleep 1; touch b; exit {status_for_b}"
    )
    options = ("--exec", handler, "--concurrency", 2, "--follow", "--visibility", 2, *args)
    process = queue.through(watch).start("drain", *options)
    wait_until((folder / "a").exists)
    process.popen.send_signal(signal.SIGSTOP)
    queue.rewrite("B")
    process.popen.send_signal(signal.SIGCONT)
    wait_until(gave_b.is_set)
    time.sleep(0.3)
    (folder / "go").touch()
    wait_until((folder / "b").exists)
    return process


def test_success_with_the_old_body_does_not_delete_the_new_one(strict, tmp_path):
    process = rewrite_under_a_handler(strict, tmp_path, 0, 1, "--max-attempts", 99)
    summary = process.stop().summary
    strict.skip(700)
    assert (strict.visible(), summary["deleted"]) == (["B"], 0)


def test_failure_with_the_old_body_does_not_poison_the_new_one(strict, tmp_path):
    process = rewrite_under_a_handler(strict, tmp_path, 1, 0, "--max-attempts", 1)
    wait_until(lambda: strict.count() == 0)
    summary = process.stop().summary
    assert (tmp_path / "b").exists() and summary["poisoned"] == 0


def test_an_export_never_pairs_an_old_body_with_the_receipt_of_a_new_one(strict):
    strict.put("A")

    def rewrite_once(request):
        if is_receive(request) and sum(map(is_receive, watched.proxy.requests)) == 2:
            strict.skip(60)
            strict.rewrite("B")

    watched = strict.through(rewrite_once)
    lines = watched.run("get", "--all", "--concurrency", 1, check=False).lines
    assert [line["text"] for line in lines] == ["A", "B"]
    strict.fails("ack", "--id", lines[0]["id"], "--pop-receipt", lines[0]["pop_receipt"])
    strict.run("ack", "--id", lines[1]["id"], "--pop-receipt", lines[1]["pop_receipt"])
