"""A message whose time to live has ended is not a message that was lost or missed."""

import time

import pytest
from queue_support import GATED, saved, started

from harness import wait_until


@pytest.fixture
def stale(orders):
    """A queue with the message "live", which counts an expired one too until it is read."""
    orders.put("expired", time_to_live=1)
    orders.put("live")
    time.sleep(2)
    assert orders.count() == 2
    return orders


def test_an_export_is_complete_without_an_expired_message(stale):
    assert [line["text"] for line in stale.run("get", "--all").lines] == ["live"]


def test_a_drain_is_clean_without_an_expired_message(stale, tmp_path):
    assert "warning" not in stale.run("drain", "--out", "a.jsonl").stderr
    assert saved(tmp_path / "a.jsonl") == ["live"]


def test_a_count_that_stays_too_high_is_not_blamed_on_hidden_messages_alone(strict):
    """The fake never stops counting an expired message, and no request tells that from a hidden one."""
    strict.put("a", time_to_live=10)
    strict.skip(60)
    assert "expired" in strict.run("drain", "--out", "a.jsonl").stderr
    assert "expired" in strict.fails("get", "--all").stderr


def assert_expired(result):
    counts = {name: result.summary.get(name) for name in ("expired", "lost_leases", "poisoned")}
    assert counts == {"expired": 1, "lost_leases": 0, "poisoned": 0}, result.stderr
    assert "lease" not in result.stderr.rpartition('{"queue"')[0]


@pytest.mark.parametrize("visibility", [2, 60], ids=["renewed", "not renewed"])
def test_a_message_that_expires_under_its_handler_is_not_a_lost_lease(strict, tmp_path, visibility):
    strict.put("a", time_to_live=100)
    process = strict.start("drain", "--exec", GATED, "--visibility", visibility)
    wait_until(lambda: started(tmp_path))
    strict.skip(200)
    time.sleep(1.5)
    (tmp_path / "go").touch()
    result = process.wait()
    assert_expired(result)
    assert result.status == 0


def test_a_message_that_expires_between_its_save_and_its_delete_is_safe(strict, tmp_path):
    strict.put("a", time_to_live=20)
    late = strict.through(lambda request: strict.skip(25) if request.method == "DELETE" else None)
    assert_expired(late.run("drain", "--out", "a.jsonl"))
    assert saved(tmp_path / "a.jsonl") == ["a"]


def test_a_message_that_expires_while_it_is_moved_arrives(strict, target):
    strict.put("a", time_to_live=20)
    late = strict.through(lambda request: strict.skip(25) if request.method == "POST" else None)
    assert_expired(late.run("move", target.name))
    assert target.visible() == ["a"]


def test_a_message_that_expires_before_its_release_spoils_no_export(strict):
    strict.put("a", time_to_live=20)
    late = strict.through(lambda request: strict.skip(25) if request.method == "PUT" else None)
    result = late.run("get", "--all", "--release")
    assert len(result.lines) == 1 and result.summary["lost_leases"] == 0


def test_a_lease_that_would_outlast_its_message_is_no_error(strict, tmp_path):
    """Azure refuses to hide a message past its expiry."""
    strict.put("a", time_to_live=100)
    strict.skip(94)
    process = strict.start("drain", "--exec", GATED, "--visibility", 4)
    wait_until(lambda: started(tmp_path))
    time.sleep(4.5)
    (tmp_path / "go").touch()
    result = process.wait()
    assert (result.status, result.summary["lost_leases"]) == (0, 0) and "HTTP 400" not in result.stderr


def test_a_failed_message_comes_back_before_it_expires(strict):
    strict.put("a", time_to_live=100)
    strict.age(8)  # Makes the delay minutes long.
    watched = strict.through()
    watched.fails("drain", "--exec", "false", "--max", 1, "--max-attempts", 99)
    [update] = watched.proxy.matching("PUT")
    assert update.status == 204 and int(update.query["visibilitytimeout"]) < 100


def test_a_stale_receipt_may_mean_expiry(strict):
    strict.put("a", time_to_live=100)
    [line] = strict.run("get").lines
    strict.skip(200)
    assert "expired" in strict.fails("ack", "--id", line["id"], "--pop-receipt", line["pop_receipt"]).stderr
