"""Messages that can never succeed end in the poison queue, and hold up no others."""

from base64 import b64encode

import pytest

from harness import wait_until

GOOD = b64encode(b"good").decode()


@pytest.mark.parametrize(
    ("stored", "flags"),
    [
        ('{"not":"base64"}', ("--base64",)),
        ("not base64!", ("--binary",)),
        (b64encode(b"caf\xe9").decode(), ("--base64",)),
    ],
    ids=["json", "binary", "not-utf8"],
)
def test_an_undecodable_message_fails_until_its_stored_text_is_poisoned(strict, stored, flags):
    strict.put(stored, GOOD)
    args = ("drain", "--exec", "cat", *flags, "--max-attempts", 2)
    first = strict.fails(*args, "--max", 2)
    assert (first.text, first.summary["failed"], first.summary["poisoned"]) == ("good", 1, 0)
    strict.skip(60)
    second = strict.fails(*args)
    assert (second.text, second.summary["poisoned"], strict.poison.visible()) == ("", 1, [stored])
    assert strict.run(*args).summary["remaining"] == 0


def test_a_follower_poisons_an_undecodable_message_by_itself(strict):
    strict.put("not base64!")
    process = strict.start("drain", "--exec", "cat", "--base64", "--max-attempts", 2, "--follow")
    wait_until(lambda: strict.count() == 0, timeout=30)
    assert (process.stop().summary["poisoned"], strict.poison.visible()) == (1, ["not base64!"])


@pytest.mark.parametrize(
    "destination", [("--out", "a.jsonl"), ("--to-dir", "in"), ("--out", "-", "--allow-loss")]
)
def test_a_drain_without_a_handler_poisons_nothing(strict, destination):
    """There the flag is the likely mistake, and not the message."""
    strict.put("not base64!")
    strict.age(6)
    assert strict.fails("drain", *destination, "--base64").summary["poisoned"] == 0
    assert (strict.count(), strict.poison.exists()) == (1, False)


def test_a_message_that_kills_the_worker_is_poisoned_unrun_past_max_deliveries(strict, tmp_path):
    strict.put("fatal")
    args = ("drain", "--exec", "cat >> ran; kill -9 $PPID", "--max-deliveries", 2)
    for _ in range(2):
        assert strict.run(*args, check=False).status == -9
        strict.skip(60)
    assert strict.run(*args, check=False).summary["poisoned"] == 1
    assert (tmp_path / "ran").read_text() == "fatal" * 2
    assert (strict.poison.visible(), strict.count()) == (["fatal"], 0)


def test_max_deliveries_spares_the_messages_behind(strict):
    strict.put("old")
    strict.age(3)
    strict.put("new")
    result = strict.run("drain", "--exec", "cat", "--max-deliveries", 3, check=False)
    assert (result.text, strict.poison.visible(), strict.count()) == ("new", ["old"], 0)


def test_the_poison_queue_can_be_chosen(strict, name):
    strict.put("a")
    strict.fails("drain", "--exec", "false", "--max-attempts", 1, "--poison-queue", name)
    assert (strict.sibling(name).visible(), strict.poison.exists()) == (["a"], False)


def test_a_queue_is_not_its_own_poison_queue(strict):
    strict.put("a")
    assert (
        "its own poison queue"
        in strict.fails("drain", "--exec", "false", "--poison-queue", strict.name).stderr
    )
    assert [message.dequeue_count for message in strict.sdk.peek_messages(32)] == [0]


@pytest.mark.parametrize("status", [126, 127])
def test_a_command_that_has_run_may_fail_with_any_status(strict, status):
    strict.put("good", "bad", "good")
    result = strict.fails("drain", "--exec", f"grep good || exit {status}", "--max-attempts", 1)
    assert (result.text, strict.poison.visible(), strict.count()) == ("good\n" * 2, ["bad"], 0)


@pytest.mark.parametrize("behind", [[], ["good"]], ids=["alone", "first"])
def test_status_127_for_the_first_message_does_not_stop_every_restart(orders, behind):
    """Azurite keeps a message at the head of its queue, however often it is given."""
    orders.put("bad", *behind)
    for _ in range(6):
        orders.run("drain", "--exec", "grep good || exit 127", "--max-attempts", 2, check=False)
        wait_until(lambda: len(orders.visible()) == orders.count())
        if orders.count() == 0:
            break
    assert (orders.count(), orders.poison.visible()) == (0, ["bad"])


def test_a_mistyped_command_costs_one_attempt_for_each_restart(strict):
    strict.fill(10)
    for _ in range(3):
        assert "--exec" in strict.fails("drain", "--exec", "./missing.sh").stderr
        strict.skip(60)
    counts = [message.dequeue_count for message in strict.sdk.peek_messages(32)]
    assert (len(counts), sum(counts), strict.poison.exists()) == (10, 3, False)
