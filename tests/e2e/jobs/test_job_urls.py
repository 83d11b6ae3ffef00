"""The `url` field, settings in the wrong field, events, and how an answer spells its advice."""

import json

import pytest

from e2e.jobs.driver import Job, as_lines, step
from harness import ACCOUNT, KEY, azure_error


@pytest.fixture(params=["sas", "key"])
def by_url(request, azconn, azurite):
    """A job, and a maker of URLs: with a SAS and no settings at all, or the other way round."""
    query = f"?{azurite.sas()}" if request.param == "sas" else ""
    job = Job(azconn if query else azconn.on(azurite))
    return job, lambda service, path="": f"{azurite.endpoints[service]}/{path}{query}"


def test_queue_steps_take_a_url(by_url, azurite, name):
    job, at = by_url
    url = at("queue", name)
    job.ok("create-queue", url=url)
    job.ok("put-message", url=url, text="a")
    assert azurite.queue(name).peek_messages()[0].content == "a"
    assert job.ok("list-queues", url=at("queue"), search=name)["names"] == [name]
    job.ok("open-queue", url=url)
    [message] = job.ok("next", wait_ms=30_000)["messages"]
    job.ok("list-containers", url=at("blob"))
    job.ok("ack", ids=[message["id"]])
    assert job.ok("count-messages", url=url)["count"] == 0
    assert "both" in job.error("delete-queue", url=url, queue=name)["message"]
    job.ok("close")
    job.ok("delete-queue", url=url)
    assert not list(azurite.queues.list_queues(name))


def test_object_steps_take_a_url(by_url, azurite, name):
    job, at = by_url
    url = at("blob", f"{name}/a%20b/c")
    job.ok("create-container", url=at("blob", name))
    job.ok("put-object", url=url, text="x")
    assert list(azurite.container(name).list_blob_names()) == ["a b/c"]
    assert job.ok("locate", url=url) == {"ok": True, "container": name, "name": "a b/c"}
    assert job.ok("get-object", url=url)["text"] == "x"
    assert len(job.ok("list-objects", url=at("blob", f"{name}/a%20b/"))["objects"]) == 1
    assert "inside a container" in job.error("delete-container", url=url)["message"]
    assert "takes no url" in job.error("check", url=url)["message"]
    job.ok("delete-object", url=url)
    job.ok("delete-container", url=at("blob", name))
    assert not azurite.container(name).exists()


def test_a_sas_url_leaves_the_other_steps_on_their_own_account(azconn, azurite, fake, intercept, queue):
    fake.queues.create_queue(queue)
    other = intercept(azurite)
    url = f"{other.endpoints['queue']}/{queue}?{azurite.sas()}"
    job = Job(azconn.on(fake))
    job.ok("put-message", url=url, text="theirs")
    job.ok("put-message", queue=queue, text="ours")
    job.error("put-message", url=url, text="refused", connection="default")

    for server, text in ((azurite, "theirs"), (fake, "ours")):
        assert [message.content for message in server.queue(queue).peek_messages(32)] == [text]
    assert [request.headers.get("authorization") for request in other.requests] == [None]


def test_a_url_without_a_sas_and_a_name_never_choose_the_host(azconn, azurite, intercept, container):
    stranger = intercept(None)
    job = Job(azconn.on(azurite))
    job.ok("put-object", url=f"{stranger.endpoints['blob']}/{container}/a", text="x")
    job.error("stat-object", url=f"{stranger.endpoints['blob'].replace(ACCOUNT, 'another')}/{container}/a")
    job.error("stat-object", container=container, name=f"{stranger.endpoints['blob']}/b/a?{azurite.sas()}")
    assert not stranger.requests and list(azurite.container(container).list_blob_names()) == ["a"]


@pytest.mark.parametrize("setting", ["connection string", "url", "sas url", "sas", "key", "emulator"])
def test_a_setting_is_not_taken_for_a_connections_name(azconn, azurite, fake, queue, setting):
    azurite.queue(queue).send_message("precious")
    sas = fake.sas()
    given = {
        "connection string": fake.connection_string,
        "url": fake.endpoints["queue"],
        "sas url": f"{fake.endpoints['queue']}?{sas}",
        "sas": sas,
        "key": KEY,
        "emulator": "UseDevelopmentStorage=true",
    }[setting]
    clear = step("clear-queue", queue=queue)
    steps = as_lines(step("connect", connection=given), {**clear, "connection": given}, clear)

    result = azconn.on(azurite).fails("run", "--keep-going", input=steps)

    assert [answer["ok"] for answer in result.lines] == [False] * 3
    assert "connection_string" in result.lines[0]["error"]["message"]
    assert KEY[:16] not in result.text and sas[-16:] not in result.text
    assert azurite.queue(queue).peek_messages()


@pytest.mark.parametrize("field", ["action", "queue", "handle", "profile", "file", "name"])
def test_a_secret_in_any_field_is_not_echoed(azconn, azurite, container, field):
    secret = azurite.connection_string
    fields = {
        "action": {"action": secret},
        "queue": step("count-messages", queue=secret),
        "handle": step("next", handle=secret),
        "profile": step("connect", profile=secret),
        "file": step("put-object", container=container, name="a", file=secret),
        "name": step("stat-object", container=container, name=secret),
    }[field]
    result = azconn.on(azurite).fails("run", "-vv", input=as_lines(fields))
    assert KEY[:12].lower() not in (result.text + result.stderr).lower()


def test_events_are_given_once(azconn, azurite, intercept, queue):
    flaky = intercept(azurite, lambda _: azure_error(503, "ServerBusy") if flaky.count() == 1 else None)
    job = Job(azconn.on(flaky))
    job.ok("count-messages", queue=queue)
    [event] = job.ok("events")["events"]
    assert event["retry"]["attempt"] == 1 and queue in event["retry"]["subject"]
    assert job.ok("events")["events"] == []


def test_advice_names_fields_and_actions(azconn, azurite, container, queue, name):
    job = Job(azconn.on(azurite))
    address = {"container": container, "name": "`a`"}
    job.ok("put-object", text="`b`", **address)
    azurite.container(container).get_blob_client("`a`").create_snapshot()
    azurite.queue(queue).send_message("/w==")
    advice = {
        "overwrite": job.ask("put-object", text="x", **address),
        "with_snapshots": job.ask("delete-object", **address),
        "create-queue": job.ask("count-messages", queue=name),
        "max_attempts": job.ask("open-queue", queue=queue, max_attempts=0),
        '"encoding":"binary"': job.ask("peek-messages", queue=queue, encoding="base64"),
    }
    for spelt, answer in advice.items():
        assert spelt in answer["error"]["message"] and "--" not in answer["error"]["message"]
        assert "`" not in json.dumps(answer).replace("`a`", "")
    assert job.ok("get-object", **address)["text"] == "`b`"
