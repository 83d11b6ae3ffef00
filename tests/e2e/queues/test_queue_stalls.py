"""One slow or refused request holds up nothing else, and limits hold for the whole run."""

import os
import random
import socket
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from queue_support import BUSY, GATED, started

from harness import RESET, STALL, wait_until


def first(method, answer):
    """A handler that gives this answer to the first request with that method."""
    ticket = threading.Lock()
    return lambda request: answer if request.method == method and ticket.acquire(blocking=False) else None


def test_an_unanswered_renewal_is_repeated_within_the_lease(strict, tmp_path):
    strict.put("a")
    stalled = strict.through(first("PUT", STALL))
    process = stalled.start("drain", "--exec", GATED, "--visibility", 12)
    wait_until(lambda: started(tmp_path))
    wait_until(lambda: strict.visible() or any(request.status for request in stalled.proxy.matching("PUT")))
    assert strict.visible() == []
    (tmp_path / "go").touch()
    result = process.wait()
    assert (result.status, result.summary["deleted"]) == (0, 1)


@pytest.mark.parametrize(
    "destination",
    [
        ("--exec", "true", "--concurrency", 8),
        ("--exec", "true"),
        ("--out", "-", "--allow-loss"),
        ("--out", "a.jsonl"),
    ],
    ids=["eight handlers", "one handler", "pipe", "file"],
)
def test_an_unanswered_delete_holds_up_no_other_message(strict, destination):
    strict.fill(100)
    strict.through(first("DELETE", STALL)).start("drain", *destination, "--visibility", 600)
    wait_until(lambda: strict.count() <= 1, timeout=30)


def test_an_unanswered_delete_is_repeated_within_the_lease(strict):
    strict.put("a")
    stalled = strict.through(first("DELETE", STALL))
    result = stalled.start("drain", "--out", "a.jsonl", "--visibility", 4).wait(timeout=30)
    assert (result.status, strict.count()) == (0, 0)


def test_deletes_that_queue_at_a_slow_server_are_not_given_up(strict):
    """The last waits for twice the 3 s that a delete would get if the others were quick."""
    strict.fill(30)
    one_at_a_time = threading.Lock()

    def slowly(request):
        if request.method == "DELETE":
            with one_at_a_time:
                time.sleep(0.2)

    slow = strict.through(slowly)
    result = slow.start("drain", "--out", "a.jsonl", "--visibility", 12).wait(timeout=60)
    assert (result.status, strict.count(), len(slow.proxy.matching("DELETE"))) == (0, 0, 30)


@pytest.mark.parametrize(("method", "attempts"), [("PUT", 99), ("POST", 1)], ids=["delay", "poison"])
def test_an_unanswered_verdict_on_a_failure_holds_up_no_other_message(strict, method, attempts):
    strict.put("bad")
    strict.fill(30)
    args = ("--exec", "grep -q m", "--concurrency", 4, "--max-attempts", attempts, "--visibility", 600)
    strict.through(first(method, STALL)).start("drain", *args)
    wait_until(lambda: strict.count() <= 1, timeout=30)


def test_a_put_that_could_not_connect_was_not_stored(orders):
    """A listener whose backlog is full drops each SYN, as a firewall does."""
    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0))
        for _ in range(4):
            filler = stack.enter_context(socket.socket())
            filler.setblocking(False)
            filler.connect_ex(listener.getsockname())
        endpoint = f"http://127.0.0.1:{listener.getsockname()[1]}/devstoreaccount1"
        result = orders.start("put", "a", "--queue-endpoint", endpoint, "--max-retries", 0).wait(timeout=60)
    assert result.status == 1 and "connect" in result.stderr and "may have" not in result.stderr


def test_one_refusal_in_ten_does_not_collapse_a_drain(strict):
    rng = random.Random(1)

    def seconds(refused_share, timeout):
        def answer(request):
            time.sleep(0.01)
            return BUSY if rng.random() < refused_share else None

        strict.run("put", "--lines", "-", input="message\n" * 2000)
        result = strict.through(answer).start("drain", "--out", "a.jsonl").wait(timeout)
        assert (result.status, result.summary["deleted"]) == (0, 2000)
        return result.summary["seconds"]

    # The machine's load may change between two runs, so one pair in three is enough.
    pairs = []
    for _ in range(3):
        calm = seconds(0, timeout=240)
        pairs.append((calm, seconds(0.1, timeout=10 * calm + 10)))
        if pairs[-1][1] <= 2 * calm + 2:
            return
    pytest.fail(f"seconds without and with refusals: {pairs}")


@pytest.mark.parametrize("fault", [BUSY, RESET], ids=["busy", "reset"])
def test_a_following_move_outlasts_an_outage_that_hits_a_copy(strict, target, fault):
    strict.put("a")
    flaky = strict.through(lambda r: fault if r.method == "POST" and flaky.proxy.count("POST") == 1 else None)
    process = flaky.start("move", target.name, "--follow", "--max-retries", 0, "--visibility", 3)
    wait_until(lambda: strict.count() == 0 or not process.running)
    assert (process.stop().status, target.visible()) == (0, ["a"])


@pytest.mark.parametrize("destination", [("--out", "a.jsonl"), ("--exec", "true")], ids=["file", "command"])
def test_a_follower_outlasts_an_outage_that_hits_a_delete(strict, destination):
    strict.put("a")
    flaky = strict.through(
        lambda r: BUSY if r.method == "DELETE" and flaky.proxy.count("DELETE") == 1 else None
    )
    process = flaky.start("drain", *destination, "--follow", "--max-retries", 0, "--visibility", 2)
    wait_until(lambda: strict.count() == 0 or not process.running)
    assert (process.stop().status, strict.count()) == (0, 0)


class Gauge:
    """A handler that notes how many requests were in flight at most."""

    def __init__(self):
        self.peak, self._flying, self._lock = 0, 0, threading.Lock()

    def __call__(self, request):
        with self._lock:
            self._flying += 1
            self.peak = max(self.peak, self._flying)
        time.sleep(0.005)
        response = request.forward()
        with self._lock:
            self._flying -= 1
        return response


@pytest.mark.parametrize("cap", [1, 3])
@pytest.mark.parametrize("command", ["drain", "move", "get"])
def test_concurrency_caps_all_requests_together(strict, target, command, cap):
    strict.fill(70)
    args = {"drain": ("--out", "a.jsonl"), "move": (target.name,), "get": ("--all", "--release")}[command]
    gauge = Gauge()
    assert strict.through(gauge).run(command, *args, "--concurrency", cap).summary["received"] == 70
    assert gauge.peak <= cap


def test_a_slow_pipe_makes_no_backlog_in_memory(strict):
    strict.run("put", "--lines", "-", input=("x" * 65_536 + "\n") * 2000)
    reader, writer = os.pipe()
    process = strict.start("drain", "--out", "-", "--allow-loss", "--visibility", 600, stdout=writer)
    os.close(writer)
    with open(reader, "rb", 1 << 20) as pipe:
        # A quick start invites reading far ahead.
        for _ in range(1000):
            assert pipe.readline()
        time.sleep(1.5)
        status = Path(f"/proc/{process.popen.pid}/status").read_text()
        pipe.read()
    assert process.wait().status == 0
    assert int(status.partition("VmHWM:")[2].split()[0]) < 64 << 10


def test_an_export_is_not_bounded_by_the_budget_of_one_call(strict):
    strict.run("put", "--lines", "-", input=("x" * 65_536 + "\n") * 300)
    assert len(strict.run("get", "--all", "--release", "--columns", "id").lines) == 300
    assert len(strict.visible()) == 32
