"""--where, --match and --older-than; `queue stat`; and `queue ack` on get's output."""

import base64
import json

import pytest

from harness import PTY, json_lines

EVENTS = [
    '{"data": {"customer": "acme", "n": 1}}',
    '{"data":{"customer":"zed","n":2}}',
    "not JSON",
    '{"data":{"customer":"acme","n":3}}',
]
ACME = [EVENTS[0], EVENTS[3]]
OTHERS = [EVENTS[1], EVENTS[2]]


def encoded(text):
    return base64.b64encode(text.encode()).decode()


@pytest.mark.parametrize(
    ("flags", "chosen"),
    [
        (["--where", "data.customer=acme"], ACME),
        (["--where", "data.customer!=acme"], [EVENTS[1]]),
        (["--where", "data.customer~^a", "--where", "data.n=3"], [EVENTS[3]]),
        (["--match", "JSON|zed"], OTHERS),
        (["--older-than", "1h"], []),
    ],
)
def test_a_drain_takes_the_chosen_and_leaves_the_rest_showing(orders, tmp_path, flags, chosen):
    orders.put(*EVENTS)
    assert [line["text"] for line in orders.run("peek", *flags).lines] == chosen
    result = orders.run("drain", "--out", "out.jsonl", *flags)
    assert [record["text"] for record in json_lines(tmp_path / "out.jsonl")] == chosen
    assert sorted(orders.visible()) == sorted(set(EVENTS) - set(chosen))
    assert (result.summary["skipped"], result.summary["failed"]) == (4 - len(chosen), 0)
    assert "warning" not in result.stderr


def test_a_move_replays_one_customer_byte_for_byte(orders):
    target = orders.poison
    target.run("create")
    stored = [encoded(EVENTS[0]).rstrip("="), encoded(EVENTS[1]), "not base64!", encoded(EVENTS[3])]
    orders.put(*stored)
    orders.run("move", target.name, "--base64", "--where", "data.customer=acme")
    assert target.take_visible() == sorted([stored[0], stored[3]])
    assert orders.take_visible() == sorted(stored[1:3])


def test_a_handler_neither_sees_nor_poisons_the_others(orders, tmp_path):
    orders.put(*EVENTS)
    orders.run("drain", "--exec", "cat >> seen; echo >> seen", "--max-attempts", "1", "--match", "acme")
    assert (tmp_path / "seen").read_text().splitlines() == ACME
    assert orders.take_visible() == sorted(OTHERS)
    assert not orders.poison.exists()


def test_max_counts_the_chosen(orders):
    orders.fill(70)
    result = orders.run("drain", "--out", "out.jsonl", "--match", "9$", "--max", "3")
    assert (result.summary["deleted"], result.summary["stop_reason"]) == (3, "max-reached")
    left = orders.take_visible()
    assert (len(left), sum(text.endswith("9") for text in left)) == (67, 4)


def test_a_get_hides_only_the_chosen(orders):
    orders.put(*EVENTS)
    assert [line["text"] for line in orders.run("get", "--all", "--match", "acme").lines] == ACME
    assert sorted(orders.visible()) == sorted(OTHERS)


def test_age_goes_by_the_services_clock(strict):
    strict.put("old")
    strict.skip(600)
    strict.put("new")
    assert [line["text"] for line in strict.run("get", "--older-than", "5m").lines] == ["old"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--where", "customer"], "has no operator"),
        (["--where", "n>5"], "not supported"),
        (["--where", "customer!="], "has no value"),
        (["--match", "("], "regular expression"),
        (["--match", ""], "is empty"),
        (["--match", "a", "--follow"], "leave out --follow"),
    ],
)
def test_a_malformed_choice_is_refused_before_anything_is_sent(orders, tmp_path, flags, cause):
    watched = orders.through()
    assert cause in watched.fails("drain", "--out", "out.jsonl", *flags).stderr
    assert (watched.proxy.requests, list(tmp_path.iterdir())) == ([], [])


def test_a_job_chooses_too(orders):
    orders.put(*EVENTS)
    answer = orders.job()("get-messages", queue=orders.name, delete=True, conditions=["data.customer=acme"])
    assert [message["text"] for message in answer["messages"]] == ACME
    assert sorted(orders.visible()) == sorted(OTHERS)


def test_stat_gives_the_count_the_oldest_and_the_poisoned(strict):
    assert strict.run("stat").lines == [{"queue": strict.name, "count": 0, "poison_count": 0}]
    strict.put("hidden", visibility_timeout=3600)
    strict.skip(300)
    strict.put("old")
    strict.skip(120)
    strict.put("new")
    strict.poison.run("create")
    strict.poison.put("bad")
    [stat] = strict.run("stat").lines
    assert (stat["count"], stat["poison_count"]) == (3, 1)
    assert 120 <= stat["oldest_age_seconds"] < 300
    assert "oldest    2m" in strict.run("stat", stdout=PTY).text


@pytest.mark.parametrize("form", ["jsonl", "csv"])
def test_ack_takes_the_output_of_get(strict, form):
    strict.fill(50)
    held = strict.run("get", "--all", "--match", "[02468]$", "--format", form).stdout
    assert strict.run("ack", input=held).summary["deleted"] == 25
    assert [text[-1] in "13579" for text in strict.take_visible()] == [True] * 25


def test_ack_deletes_nothing_if_a_record_is_unusable(orders):
    orders.put("a")
    held = orders.run("get").text
    assert "line 2" in orders.fails("ack", input=held + '{"id":"x","pop_receipt":null}\n').stderr
    assert orders.count() == 1


def test_ack_names_a_stale_receipt_and_deletes_the_rest(orders):
    orders.put("a", "b")
    first, second = orders.run("get").lines
    orders.sdk.update_message(first["id"], first["pop_receipt"], visibility_timeout=0)
    result = orders.fails("ack", input=json.dumps(first, indent=2) + json.dumps(second))
    assert first["id"] in result.stderr
    assert (orders.count(), orders.visible()) == (1, ["a"])
