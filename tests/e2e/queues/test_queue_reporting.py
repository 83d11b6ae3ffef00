"""Every problem reaches the user, with its true cause and with what was done."""

import re
import signal
import threading
import time

import pytest
from queue_support import DENIED, GATED, is_receive, started

from harness import azure_error, wait_until


def test_refused_renewals_are_reported_once(orders):
    orders.put("a")
    result = orders.with_sas("rp").run("drain", "--exec", "sleep 3.5", "--visibility", 2, check=False)
    assert sum("renew" in line for line in result.stderr.splitlines()[:-1]) == 1, result.stderr
    assert result.summary["deleted"] == 1


def test_a_refused_renewal_is_reported_while_the_handler_runs(orders, tmp_path):
    orders.put("a")
    process = orders.with_sas("rp").start("drain", "--exec", GATED, "--visibility", 2, "--follow")
    wait_until(lambda: "renew" in process.stderr, timeout=20)
    (tmp_path / "go").touch()


def test_a_refused_release_is_reported(orders):
    orders.put("a")
    result = orders.with_sas("rp").fails("get", "--all", "--release")
    assert len(result.lines) == 1 and "403" in result.stderr


def test_a_release_that_is_refused_during_a_stop_is_reported(orders, tmp_path):
    orders.put("a", "b")
    process = orders.with_sas("rp").start("drain", "--exec", GATED, "--batch", 2)
    wait_until(lambda: started(tmp_path))
    process.popen.terminate()
    time.sleep(0.5)
    (tmp_path / "go").touch()
    assert "403" in process.wait().stderr


def test_deletes_that_fail_during_a_stop_fail_the_run(orders):
    orders.put("a")

    def stop_and_refuse(request):
        if request.method == "DELETE":
            process.popen.terminate()
            time.sleep(0.3)
            return DENIED

    process = orders.through(stop_and_refuse).start("drain", "--out", "a.jsonl", "--follow")
    result = process.wait()
    assert result.status != 0 and "403" in result.stderr
    assert (result.summary["delivered"], result.summary["deleted"]) == (1, 0)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_an_interrupted_put_names_the_lines_that_are_left(strict, tmp_path, number):
    lines = [f"line {number:04}" for number in range(1, 3001)]
    (tmp_path / "lines").write_text("\n".join(lines))
    signalled = threading.Event()

    def interrupt(request):
        if b"line 0010" in request.body:
            process.popen.send_signal(number)
            signalled.set()
        if signalled.is_set():
            time.sleep(0.01)

    process = strict.through(interrupt).start("put", "--lines", "lines", "--concurrency", 1)
    result = process.wait()
    first_left = int(re.search(r"from (\d+) on", result.stderr)[1])
    assert (result.status, result.summary["sent"]) == (130, first_left - 1)
    assert strict.take_visible() == lines[: first_left - 1]


def test_a_longer_visibility_is_announced(orders):
    orders.fill(100)
    slow = orders.through(lambda request: time.sleep(0.4) if is_receive(request) else None)
    result = slow.run("get", "--all", "--release", "--visibility", 1, "--concurrency", 1, "--batch", 25)
    longest = max(
        int(request.query["visibilitytimeout"]) for request in slow.proxy.requests if is_receive(request)
    )
    assert longest > 1 and "visibility" in result.stderr and f" {longest} s" in result.stderr


def test_a_move_to_a_missing_queue_receives_nothing(orders, name):
    orders.fill(40)
    watched = orders.through()
    error = watched.fails("move", name).stderr
    assert name in error and "azconn queue create" in error
    assert not any(map(is_receive, watched.proxy.requests))


def test_a_move_needs_no_right_to_read_its_target(orders, name):
    orders.put("a")
    orders.sibling(name).sdk.create_queue()
    orders.with_sas("apu").run("move", name)
    assert (orders.sibling(name).visible(), orders.count()) == (["a"], 0)


def names_permission(error, letter):
    return re.search(rf"""(["'`(]|permission |needs |lacks ){letter}\b""", error)


def test_a_move_that_may_not_add_names_the_permission(orders, name):
    orders.put("a")
    orders.sibling(name).sdk.create_queue()
    error = orders.with_sas("rpu").fails("move", name).stderr
    assert name in error and names_permission(error, "a"), error
    assert orders.visible() == ["a"]


def test_poisoning_that_may_not_add_names_the_queue_and_the_permission(orders):
    orders.put("a")
    error = orders.with_sas("rpu").fails("drain", "--exec", "false", "--max-attempts", 1).stderr
    assert orders.poison.name in error and names_permission(error, "a"), error
    assert orders.count() == 1


def test_poisoning_needs_no_right_to_create_a_queue_that_exists(orders):
    orders.put("a")
    orders.poison.sdk.create_queue()
    orders.with_sas("rapu").fails("drain", "--exec", "false", "--max-attempts", 1)
    assert (orders.poison.visible(), orders.count()) == (["a"], 0)


def test_a_clear_that_may_not_delete_names_the_permission(orders):
    orders.put("a")
    error = orders.with_sas("rapu").fails("clear", "--yes").stderr
    assert names_permission(error, "d"), error


@pytest.mark.parametrize(
    ("code", "cause"),
    [("AuthorizationFailure", "firewall"), ("KeyBasedAuthenticationNotPermitted", "switched off")],
)
def test_a_refusal_by_the_account_is_not_blamed_on_the_credential(orders, code, cause):
    refused = orders.through(lambda _: azure_error(403, code))
    assert cause in refused.fails("drain", "--out", "a.jsonl").stderr
