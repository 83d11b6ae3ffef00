"""URLs where an object, a prefix, a container or a queue is named, and where a local path belongs."""

from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest
from azure.storage.blob import generate_container_sas

from harness import ACCOUNT, KEY

NAME = "in box/é+%.txt"


def texts(server, queue):
    return [message.content for message in server.queue(queue).peek_messages(32)]


@pytest.fixture(params=["sas", "key"])
def by_url(request, azconn, azurite):
    """A runner, and a maker of URLs: with a SAS and no settings at all, or the other way round."""
    query = f"?{azurite.sas()}" if request.param == "sas" else ""
    runner = azconn if query else azconn.on(azurite)
    return runner, lambda service, path="": f"{azurite.endpoints[service]}/{quote(path)}{query}"


def test_every_queue_command_takes_a_url(by_url, azurite, queue, name):
    cli, at = by_url
    url = at("queue", name)
    cli.run("queue", "create", url)
    assert name in cli.run("queue", "list", at("queue")).text.split()
    cli.run("queue", "put", url, "--lines", "-", input="a\n")
    assert cli.run("queue", "count", url).text == "1\n"
    assert cli.run("queue", "peek", url).lines[0]["text"] == "a"
    [held] = cli.run("queue", "get", url).lines
    [held] = cli.run(
        "queue", "update", url, "b", "--id", held["id"], "--pop-receipt", held["pop_receipt"]
    ).lines
    assert texts(azurite, name) == ["b"]
    cli.run("queue", "ack", url, "--id", held["id"], "--pop-receipt", held["pop_receipt"])

    cli.run("queue", "put", url, "c")
    assert cli.run("queue", "move", url, at("queue", queue)).summary["queue"] == name
    poison = ["--max-attempts", 1, "--poison-queue", url]
    cli.fails("queue", "drain", at("queue", queue), "--exec", "false", *poison)
    assert (texts(azurite, name), texts(azurite, queue)) == (["c"], [])
    cli.run("queue", "clear", url, "--yes")
    cli.run("queue", "delete", url)
    assert not list(azurite.queues.list_queues(name))


def test_every_blob_and_container_command_takes_a_url(by_url, azurite, name, tmp_path):
    cli, at = by_url
    (tmp_path / "local").write_text("hello")
    url = at("blob", f"{name}/{NAME}")
    cli.run("container", "create", at("blob", name))
    assert name in cli.run("container", "list", at("blob")).text.split()
    cli.run("blob", "put", url, "local")
    cli.run("blob", "put", at("blob", f"{name}/other/"), "local")
    assert sorted(azurite.container(name).list_blob_names()) == [NAME, "other/local"]
    assert [line["name"] for line in cli.run("blob", "list", at("blob", f"{name}/in b")).lines] == [NAME]
    assert cli.run("blob", "stat", url).lines[0]["size"] == 5
    cli.run("blob", "get", url, ".")
    assert (tmp_path / "é+%.txt").read_text() == "hello"
    cli.run("blob", "delete", url)
    assert list(azurite.container(name).list_blob_names()) == ["other/local"]
    cli.run("container", "delete", at("blob", name), "--yes")
    assert not azurite.container(name).exists()


def test_check_tries_a_sas_url(azconn, azurite, container):
    expiry = datetime.now(UTC) + timedelta(hours=1)
    sas = generate_container_sas(ACCOUNT, container, KEY, permission="rl", expiry=expiry)
    url = f"{azurite.endpoints['blob']}/{container}?{sas}"
    assert "blob service: ok" in azconn.run("check", url).text
    assert "blob service: failed" in azconn.fails("check", url.replace("sp=rl", "sp=rwl")).text


@pytest.mark.parametrize("command", ["queue count", "queue peek", "blob list", "container create"])
@pytest.mark.parametrize("account", [ACCOUNT, "another"])
def test_a_credential_never_goes_to_the_host_in_an_argument(cli, intercept, name, command, account):
    stranger = intercept(None)
    url = f"{stranger.endpoints['blob'].removesuffix(ACCOUNT)}{account}/{name}"
    result = cli.run(*command.split(), url, check=False)
    assert not stranger.requests
    assert account == ACCOUNT or (result.status == 1 and "account" in result.stderr)


def test_a_sas_url_gets_no_other_credential(azconn, azurite, fake, intercept, queue):
    seen, own = intercept(azurite), intercept(fake)
    azconn.on(own).run("queue", "count", f"{seen.endpoints['queue']}/{queue}?{azurite.sas()}")
    assert [request.headers.get("authorization") for request in seen.requests] == [None]
    assert not own.requests


def test_the_target_of_a_move_does_not_choose_its_source(azconn, azurite, fake, queue, name):
    azurite.queue(queue).send_message("theirs")
    azurite.queues.create_queue(name)
    fake.queues.create_queue(queue).send_message("ours")
    azconn.on(fake).fails("queue", "move", queue, f"{azurite.endpoints['queue']}/{name}?{azurite.sas()}")
    assert (texts(azurite, queue), texts(fake, queue), texts(azurite, name)) == (["theirs"], ["ours"], [])


def test_a_url_of_the_wrong_thing_deletes_nothing(cli, azurite, box):
    box.upload_blob("a", b"x")
    account = azurite.endpoints["blob"]
    container = f"{account}/{box.container_name}"
    assert "inside a container" in cli.fails("container", "delete", f"{container}/a", "--yes").stderr
    assert "no container" in cli.fails("container", "delete", account, "--yes").stderr
    assert "only a container" in cli.fails("blob", "delete", container).stderr
    assert "no queue" in cli.fails("queue", "clear", account, "--yes").stderr
    assert "account alone" in cli.fails("container", "list", container).stderr
    assert list(box.list_blob_names()) == ["a"]


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("queue drain QUEUE --to-dir URL", "--to-blobs"),
        ("queue drain QUEUE --out URL", "azconn queue move"),
        ("queue get QUEUE --to-dir URL", "--to-blobs"),
        ("queue put QUEUE --file URL", "azconn blob get"),
        ("queue put QUEUE --lines URL", "azconn blob get"),
        ("blob put BOX/b URL", "azconn blob copy"),
        ("blob get BOX/a URL --delete", "azconn blob copy"),
        ("run URL", "azconn blob get"),
        ("run --dir URL", "url"),
    ],
)
@pytest.mark.parametrize(
    "start", ["http://127.0.0.1:1/account", "abfss://box@a.example", "a.blob.core.example"]
)
def test_a_url_is_not_a_local_path(azconn, azurite, intercept, tmp_path, command, advice, start):
    proxy = intercept(azurite)
    words = command.replace("QUEUE", "orders").replace("BOX", "box").replace("URL", f"{start}/box/").split()
    error = azconn.on(proxy).fails(*words).stderr
    assert "is a URL" in error and advice in error
    assert not proxy.requests and not list(tmp_path.iterdir())
