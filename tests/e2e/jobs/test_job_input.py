"""Job files as people save and type them, and the limits on a line."""

import pytest

from e2e.jobs.driver import run_job, step

STEPS = '{"action":"put-message","queue":"QUEUE","text":" é "}\n{"action":"count-messages","queue":"QUEUE"}\n'
MEMORY_CAP = ("prlimit", f"--data={768 << 20}")

SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "no final line end": str.rstrip,
    "blank lines and comments": lambda text: "\n # why\n" + text.replace("\n", "\n \t\n\n"),
    "stray spaces": lambda text: text.replace("{", " \t{ ").replace("\n", "  \n"),
    "letter case": lambda text: text.replace("action", "Action").replace("put-message", "Put_Message"),
    "nulls": lambda text: text.replace('"text"', '"ttl":null,"text"'),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_job_works_as_saved(azconn, azurite, queue, tmp_path, form):
    saved = SAVED[form](STEPS.replace("QUEUE", queue))
    (tmp_path / "job").write_bytes(saved if isinstance(saved, bytes) else saved.encode())

    assert azconn.on(azurite).run("run", "job").lines[1] == {"ok": True, "count": 1}
    assert azurite.queue(queue).peek_messages()[0].content == " é "


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{", "not JSON"),
        ("{“action”:“check”}", "straight double quotes"),
        ('[{"action":"check"}]', "JSON object"),
        ('{"action":"put-message","queue":"abc","text":"\xe9"}'.encode("latin-1"), "UTF-8"),
        ('{"queue":"abc"}', "action is missing"),
        ('{"action":"get-mesages"}', '"get-messages"'),
        ('{"action":"get-messages"}', "queue is missing"),
        ('{"action":"get-messages","queue":"abc","visiblity":5}', '"visibility"'),
        ('{"action":"get-messages","queue":"abc","max":"5"}', "whole number"),
        ('{"action":"get-messages","queue":"abc","max":-1}', "whole number"),
        ('{"action":"get-messages","queue":"abc","delete":"false"}', "true or false"),
        ('{"action":"get-messages","queue":"abc","encoding":"hex"}', "plain, base64, binary"),
        ('{"action":"clear-queue","queue":"abc","Queue":"def"}', "twice"),
        ('{"action":"clear-queue","queue":"abc","queue":"def"}', "twice"),
        ('{"action":"put-message","queue":"abc","base64":"!"}', "base64"),
        ('{"action":"put-messages","queue":"abc","payloads":[{"txet":"x"}]}', "text"),
        ('{"action":"connect","acount":"abc"}', '"account"'),
        ('{"action":"ack","ids":[]}', "handle"),
        ('{"action":"put-message","queue":"abc"}', "no body"),
        ('{"action":"put-message","queue":"abc","text":null}', "no body"),
        ('{"action":"put-message","queue":"abc","txt":"x"}', '"text"'),
        ('{"action":"put-message","queue":"abc","text":"x","properties":{"a":"b"}}', "properties"),
        ('{"action":"put-messages","queue":"abc","payloads":[{"text":"x"},{}]}', "payload 1"),
        (
            '{"action":"put-object","container":"abc","name":"x","text":null,"overwrite":true}',
            "nothing to put",
        ),
        ('{"action":"drain-queue","queue":"abc","keep":true}', "start-drain"),
        ('{"action":"clear-queue","queue":"abc","handle":"a"}', '"handle"'),
    ],
)
def test_a_bad_step_gets_its_line_and_cause_and_sends_nothing(azconn, azurite, intercept, line, cause):
    proxy = intercept(azurite)
    result = azconn.on(proxy).fails(
        "run", input=b"\n# two\n" + (line if isinstance(line, bytes) else line.encode())
    )

    [answer] = result.lines
    assert answer["error"]["kind"] == "bad-option-value"
    assert "line 3" in answer["error"]["message"] and cause in answer["error"]["message"]
    assert not proxy.requests


def test_an_empty_job_succeeds_and_a_missing_one_is_named(azconn):
    assert run_job(azconn) == []
    assert "absent.jsonl" in azconn.fails("run", "absent.jsonl").stderr


@pytest.fixture
def capped(azconn, azurite):
    """Shown to work under the cap."""
    cli = azconn.on(azurite).under(*MEMORY_CAP)
    run_job(cli, step("check"))
    return cli


def test_an_endless_line_is_refused(capped):
    assert "line 1 is too long" in capped.fails("run", "/dev/zero").stderr


@pytest.mark.parametrize("opening", ["[", '{"a":'])
def test_deep_nesting_is_refused(capped, opening):
    [answer] = capped.fails("run", input=opening * 1_000_000).lines
    assert "line 1" in answer["error"]["message"] and "limit" in answer["error"]["message"]


def test_a_line_of_countless_values_is_refused(capped):
    [answer] = capped.fails("run", input='{"action":"ack","ids":[' + "0," * 20_000_000 + "0]}").lines
    assert "line 1" in answer["error"]["message"]
