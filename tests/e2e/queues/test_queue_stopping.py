"""`--follow`, and stopping on a signal."""

import signal
import threading
import time
from itertools import pairwise

import pytest
from queue_support import GATED, started

from harness import STALL, azure_error, json_lines, wait_until

SIGNALS = [signal.SIGINT, signal.SIGTERM]


@pytest.mark.parametrize("number", SIGNALS)
@pytest.mark.parametrize("destination", [("--out", "a.jsonl"), ("--to-dir", "in"), ("--exec", "true")])
def test_follow_takes_later_messages_until_a_signal(orders, destination, number):
    process = orders.start("drain", *destination, "--follow")
    for text in "ab":
        orders.put(text)
        wait_until(lambda: orders.count() == 0)
    result = process.stop(number)
    assert (result.status, result.summary["deleted"], result.summary["stop_reason"]) == (0, 2, "interrupted")


def test_an_idle_queue_is_polled_less_and_less_often(orders):
    watched = orders.through()
    process = watched.start("drain", "--out", "a.jsonl", "--follow")
    wait_until(lambda: len(watched.proxy.requests) >= 6)
    process.stop()
    gaps = [later.time - earlier.time for earlier, later in pairwise(watched.proxy.requests[:6])]
    assert all(gap >= 0.09 * 2**index for index, gap in enumerate(gaps))


def test_follow_ends_by_itself_at_max(orders):
    orders.put("a")
    process = orders.start("drain", "--out", "a.jsonl", "--follow", "--max", 2)
    wait_until(lambda: orders.count() == 0)
    orders.put("b", "c")
    assert (process.wait().summary["stop_reason"], orders.visible()) == ("max-reached", ["c"])


def test_follow_outlasts_an_outage(orders):
    flaky = orders.through(
        lambda _: azure_error(503, "ServerBusy") if 2 <= flaky.proxy.count() <= 3 else None
    )
    process = flaky.start("drain", "--out", "a.jsonl", "--follow", "--max", 1, "--max-retries", 0)
    wait_until(lambda: flaky.proxy.count() > 3)
    orders.put("a")
    result = process.wait()
    assert (result.status, result.summary["deleted"]) == (0, 1) and "warning" in result.stderr


def test_follow_ends_when_its_queue_is_deleted(orders):
    orders.put("a")
    process = orders.start("drain", "--out", "a.jsonl", "--follow")
    wait_until(lambda: orders.count() == 0)
    orders.sdk.delete_queue()
    result = process.wait()
    assert result.status == 1 and "does not exist" in result.stderr


@pytest.mark.parametrize("number", SIGNALS)
def test_a_signal_finishes_the_deletes_and_releases_the_rest(strict, tmp_path, number):
    sent = strict.fill(300)
    signalled = threading.Event()

    def slow_after_the_first_receive(request):
        if request is not held.proxy.requests[0]:
            signalled.wait(60)
            time.sleep(0.3)

    held = strict.through(slow_after_the_first_receive)
    process = held.start("drain", "--out", "a.jsonl", "--batch", 4)
    wait_until(lambda: held.proxy.count("DELETE"))
    process.popen.send_signal(number)
    signalled.set()
    result = process.wait()
    saved = [line["text"] for line in json_lines(tmp_path / "a.jsonl")]
    assert (result.status, result.summary["stop_reason"]) == (130, "interrupted")
    assert result.summary["deleted"] == len(saved) < 300
    assert sorted(saved + strict.take_visible()) == sent


def test_a_signal_lets_the_running_handler_finish(orders, tmp_path):
    orders.put("a", "b", "c")
    process = orders.start(
        "drain", "--batch", 3, "--exec", "touch started; until [ -e go ]; do sleep 0.05; done"
    )
    wait_until((tmp_path / "started").exists)
    process.popen.terminate()
    (tmp_path / "go").touch()
    result = process.wait()
    assert (result.status, result.summary["deleted"], orders.take_visible()) == (130, 1, ["b", "c"])


def test_a_further_signal_ends_a_stop_that_is_stuck(orders):
    orders.put("a")
    stuck = orders.through(lambda request: STALL if request.method == "DELETE" else None)
    process = stuck.start("drain", "--out", "a.jsonl")
    wait_until(lambda: stuck.proxy.count("DELETE"))
    wait_until(lambda: process.popen.terminate() or not process.running)
    assert (process.wait().status, orders.count()) == (-signal.SIGTERM, 1)


def test_signals_that_come_together_are_one(orders, tmp_path):
    orders.put("a")
    process = orders.start("drain", "--exec", GATED, "--follow")
    wait_until(lambda: started(tmp_path))
    # A stopped process gets both at once when it goes on, however busy the machine is.
    for number in (signal.SIGSTOP, signal.SIGINT, signal.SIGTERM, signal.SIGCONT):
        process.popen.send_signal(number)
    time.sleep(0.3)
    (tmp_path / "go").touch()
    result = process.wait()
    assert (result.status, result.summary["deleted"]) == (0, 1)


def test_a_drain_that_timeout_ends_prints_its_summary(orders):
    """`timeout` signals its child, and then its whole group."""
    timed = orders.under("timeout", "--preserve-status", "600").through()
    for _ in range(10):
        timed.proxy.requests.clear()
        process = timed.start("drain", "--out", "a.jsonl", "--follow")
        wait_until(lambda: timed.proxy.requests)
        result = process.stop(signal.SIGALRM)
        assert (result.status, result.summary["stop_reason"]) == (0, "interrupted")


def test_a_follower_whose_message_failed_and_then_succeeded_stops_cleanly(orders):
    orders.put("a")
    process = orders.start("drain", "--exec", 'test "$AZCONN_DEQUEUE_COUNT" = 2', "--follow")
    wait_until(lambda: orders.count() == 0)
    result = process.stop()
    assert (result.status, result.summary["failed"], result.summary["deleted"]) == (0, 1, 1)
