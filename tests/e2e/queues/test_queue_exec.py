"""`drain --exec`: handlers, their leases, failures and the poison queue."""

import pytest
from queue_support import GATED, started

from harness import azure_error, wait_until


def test_the_body_is_on_standard_input_and_the_fields_are_in_the_environment(orders, tmp_path):
    body = " $(touch ran) `touch ran` '; touch ran\n😀\n"
    [id] = orders.put(body)
    result = orders.run("drain", "--exec", "cat > body; env | grep ^AZCONN_")
    env = dict(line.removeprefix("AZCONN_").split("=", 1) for line in result.text.splitlines())
    assert (env["QUEUE"], env["MESSAGE_ID"], env["DEQUEUE_COUNT"]) == (orders.name, id, "1")
    assert env["POP_RECEIPT"] and env["INSERTION_TIME"] < env["NEXT_VISIBLE_TIME"] < env["EXPIRATION_TIME"]
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"body": body}
    assert orders.count() == 0


def test_a_command_need_not_read_its_input(orders):
    orders.put("x" * 65_536)
    assert orders.run("drain", "--exec", "true").summary["deleted"] == 1


def test_commands_run_one_at_a_time(orders):
    orders.put(*"abcde")
    assert orders.run("drain", "--exec", "mkdir busy && sleep 0.05 && cat && rmdir busy").text == "abcde"


@pytest.mark.parametrize("slots", [1, 4])
def test_slow_handlers_hold_only_what_they_work_on(orders, tmp_path, slots):
    orders.fill(20)
    process = orders.start("drain", "--exec", GATED, "--concurrency", slots)
    wait_until(lambda: started(tmp_path) >= slots)
    assert (len(orders.visible()), started(tmp_path)) == (20 - slots, slots)
    (tmp_path / "go").touch()
    assert process.wait().summary["deleted"] == 20


def test_leases_of_working_and_waiting_messages_are_renewed_with_the_newest_receipt(strict, tmp_path):
    ids = strict.put("a", "b", "c")
    watched = strict.through()
    process = watched.start("drain", "--exec", GATED, "--visibility", 4, "--batch", 3)
    wait_until(lambda: started(tmp_path))

    def renewed_past_the_first_lease():
        assert strict.take_visible() == []
        renewals = [request.path for request in watched.proxy.matching("PUT")]
        return all(sum(id in path for path in renewals) >= 3 for id in ids)

    wait_until(renewed_past_the_first_lease)
    (tmp_path / "go").touch()
    result = process.wait()
    assert (result.status, result.summary["received"], strict.count()) == (0, 3, 0)
    assert {request.status for request in watched.proxy.requests} == {200, 204}


def test_a_delete_waits_for_the_renewal_in_flight(strict, tmp_path):
    strict.put("a")

    def finish_during_renewal(request):
        if request.method == "PUT":
            response = request.forward()
            (tmp_path / "go").touch()
            wait_until((tmp_path / "done").exists)
            return response

    watched = strict.through(finish_during_renewal)
    watched.run("drain", "--exec", f"{GATED}; touch done", "--visibility", 2)
    assert [request.status for request in watched.proxy.matching("DELETE")] == [204]


def test_a_lost_lease_is_reported_and_the_rival_keeps_the_message(strict, tmp_path):
    [id] = strict.put("a")

    def steal(request):
        if request.method == "PUT":
            strict.skip(60)
            assert strict.take_visible() == ["a"]
            (tmp_path / "go").touch()

    result = strict.through(steal).fails("drain", "--exec", GATED, "--visibility", 2)
    assert "lease" in result.stderr and id in result.stderr
    assert (result.summary["lost_leases"], result.summary["deleted"], strict.count()) == (1, 0, 1)


def test_a_failed_message_comes_back_after_a_growing_delay(strict):
    [id] = strict.put("a")
    watched = strict.through()
    for _ in range(3):
        result = watched.fails("drain", "--exec", "exit 3", "--max", 1)
        assert id in result.stderr and result.summary["failed"] == 1
        strict.skip(60)
    delays = [int(request.query["visibilitytimeout"]) for request in watched.proxy.matching("PUT")]
    assert (delays, strict.visible()) == ([2, 4, 8], ["a"])


def test_a_run_does_not_wait_for_a_failed_message(strict):
    strict.put("bad")
    for _ in range(8):  # Makes the delay minutes long.
        strict.sdk.update_message(strict.sdk.receive_message(), visibility_timeout=0)
    strict.put("good")
    summary = strict.fails("drain", "--exec", "grep -q good", "--max-attempts", 99).summary
    assert (summary["failed"], summary["deleted"], summary["remaining"]) == (1, 1, 1)


def test_a_message_that_keeps_failing_is_copied_for_ever_and_then_deleted(orders):
    orders.put("aGk")
    poison, watched = orders.sibling(f"{orders.name}-poison"), orders.through()
    process = watched.start("drain", "--exec", "false", "--max-attempts", 2, "--follow", "--base64")
    wait_until(lambda: orders.count() == 0)
    summary = process.stop().summary
    [copy] = poison.sdk.peek_messages(32)
    assert (copy.content, copy.expires_on.year) == ("aGk", 9999)
    assert (summary["failed"], summary["poisoned"]) == (2, 1)
    writes = [(r.method, r.status) for r in watched.proxy.requests if r.method in ("POST", "DELETE")]
    assert writes[-2:] == [("POST", 201), ("DELETE", 204)]


def test_the_fifth_failure_poisons_by_default(strict):
    strict.put("a")
    poisoned = []
    for _ in range(5):
        poisoned.append(strict.fails("drain", "--exec", "false", "--max", 1).summary["poisoned"])
        strict.skip(60)
    assert poisoned == [0, 0, 0, 0, 1]


def test_a_high_dequeue_count_alone_poisons_nothing(orders):
    orders.put("a")
    for _ in range(6):
        orders.run("get", "--release")
    result = orders.run("drain", "--exec", "cat")
    assert (result.text, result.summary["poisoned"], orders.count()) == ("a", 0, 0)


def test_a_message_stays_if_its_poison_copy_fails(orders):
    orders.put("a")
    denial = azure_error(403, "AuthorizationPermissionMismatch")
    denied = orders.through(lambda request: denial if "-poison" in request.path else None)
    assert "stays" in denied.fails("drain", "--exec", "false", "--max-attempts", 1).stderr
    assert orders.count() == 1


def test_a_message_stays_if_the_poison_queue_can_have_no_name(orders):
    longest = orders.sibling(orders.name.ljust(63, "x"))
    longest.sdk.create_queue()
    longest.put("a")
    assert "poison" in longest.fails("drain", "--exec", "false", "--max-attempts", 1).stderr
    assert longest.count() == 1


@pytest.mark.parametrize("command", ["./missing.sh", "./not-executable.sh", " "])
def test_a_command_that_cannot_run_stops_the_run_and_poisons_nothing(orders, tmp_path, command):
    (tmp_path / "not-executable.sh").write_text("true")
    sent = orders.fill(5)
    assert "--exec" in orders.fails("drain", "--exec", command, "--max-attempts", 1).stderr
    assert orders.take_visible() == sent


def test_a_handler_killed_by_a_signal_has_failed(orders):
    orders.put("a")
    assert orders.fails("drain", "--exec", "kill -9 $$", "--max", 1).summary["failed"] == 1
    assert orders.count() == 1
