"""Account keys, connection strings, shared access signatures and anonymous access."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from azure.storage.blob import generate_container_sas
from azure.storage.queue import generate_queue_sas

from e2e.jobs.driver import run_job, step
from harness import ACCOUNT, KEY, azure_error

TOMORROW = datetime.now(UTC) + timedelta(days=1)
WRONG_KEY = "A" * 86 + "=="

PASTED = {
    "final semicolon": lambda text: text + ";",
    "quotes": lambda text: f'"{text}"',
    "curly quotes": lambda text: f"“{text}”",
    "bom and crlf": lambda text: f"\ufeff{text}\r\n",
    "spaces": lambda text: " " + re.sub(r"(^|;)(\w+)=", r"\1 \2 = ", text) + " ",
    "a part on each line": lambda text: text.replace(";", ";\r\n"),
    "letter case": lambda text: re.sub(r"(^|;)\w+=", lambda name: name[0].lower(), text),
    "reversed": lambda text: ";".join(reversed(text.split(";"))),
    "final slashes": lambda text: text.replace(f"/{ACCOUNT}", f"/{ACCOUNT}/"),
    "unused parts": lambda text: f"DefaultEndpointsProtocol=http;{text};TableEndpoint=x;FileEndpoint=y",
    "development storage": lambda text: "UseDevelopmentStorage=true;" + text.split(";", 2)[2],
}


def count(cli, queue, *flags):
    return cli.run("queue", "count", queue, *flags).text.strip()


@pytest.mark.parametrize("form", PASTED)
def test_a_connection_string_works_as_pasted(azconn, azurite, queue, form):
    assert (
        count(azconn.with_env(AZURE_STORAGE_CONNECTION_STRING=PASTED[form](azurite.connection_string)), queue)
        == "0"
    )


@pytest.mark.parametrize(
    ("credential", "cause"),
    [
        (f"AccountName={ACCOUNT};AcountKey={KEY}", "part 2"),
        (f"AccountName={ACCOUNT};oops", "part 2"),
        (f"AccountName={ACCOUNT};AccountKey={KEY};AccountKey={WRONG_KEY}", "part 3"),
        (f"AccountName={ACCOUNT};AccountKey=not*base64", "key"),
        (f"AccountName={ACCOUNT}", "no credentials"),
        ("SharedAccessSignature=sv=2022-11-02", "sig="),
    ],
)
def test_a_bad_connection_string_is_explained(azconn, intercept, credential, cause):
    mock = intercept(None)
    cli = azconn.with_env(AZURE_STORAGE_CONNECTION_STRING=mock.connection_string_with(credential))
    assert cause in cli.fails("queue", "count", "orders").stderr
    assert not mock.requests


def test_account_and_key(azconn, azurite, queue):
    cli = azconn.with_env(AZURE_STORAGE_ACCOUNT=ACCOUNT, AZURE_STORAGE_KEY=KEY)
    endpoint = ("--queue-endpoint", azurite.endpoints["queue"])
    assert count(cli, queue, *endpoint) == "0"
    refused = cli.with_env(AZURE_STORAGE_KEY=WRONG_KEY).fails("queue", "count", queue, *endpoint).stderr
    assert "account name and key" in refused and "clock" not in refused


@pytest.mark.parametrize("offset", [3600, -3600])
def test_a_wrong_clock_is_named(azconn, fake, offset):
    fake.configure(clock_offset=offset)
    assert "clock" in azconn.on(fake).fails("queue", "list").stderr


@pytest.mark.parametrize("place", ["variable", "url", "connection string", "endpoint"])
def test_a_sas_works_wherever_it_is_given(azconn, azurite, queue, place):
    sas, endpoint = azurite.sas(), azurite.endpoints["queue"]
    variables, flags = {
        "variable": ({"AZURE_STORAGE_SAS_TOKEN": f"?{sas}\n"}, ["--queue-endpoint", endpoint]),
        "url": ({"AZURE_STORAGE_SAS_TOKEN": f"{endpoint}/?{sas}"}, []),
        "connection string": (
            {
                "AZURE_STORAGE_CONNECTION_STRING": azurite.connection_string_with(
                    f"SharedAccessSignature={sas}"
                )
            },
            [],
        ),
        "endpoint": ({}, ["--queue-endpoint", f"{endpoint}?{sas}"]),
    }[place]
    assert count(azconn.with_env(**variables), queue, *flags) == "0"


def test_a_containers_sas_url_names_the_container_once(azconn, azurite, container):
    sas = generate_container_sas(ACCOUNT, container, KEY, permission="rwl", expiry=TOMORROW)
    cli = azconn.with_env(AZURE_STORAGE_SAS_TOKEN=f"{azurite.endpoints['blob']}/{container}?{sas}")
    cli.run("blob", "put", f"{container}/a", "-", input="x")
    run_job(cli, step("put-object", name="b", text="x"))
    assert list(azurite.container(container).list_blob_names()) == ["a", "b"]
    assert "blob service: ok" in cli.run("check").text


def test_a_queues_sas_url_names_the_queue_once(azconn, azurite, queue):
    sas = generate_queue_sas(ACCOUNT, queue, KEY, permission="ra", expiry=TOMORROW)
    cli = azconn.with_env(AZURE_STORAGE_SAS_TOKEN=f"{azurite.endpoints['queue']}/{queue}?{sas}")
    cli.run("queue", "put", queue, "hello")
    assert azurite.queue(queue).peek_messages()[0].content == "hello"
    assert "queue service: ok" in cli.run("check").text
    assert "permission" in cli.fails("queue", "get", queue).stderr


def test_an_expired_sas_is_explained(azconn, azurite, queue):
    cli = azconn.with_env(
        AZURE_STORAGE_SAS_TOKEN=f"{azurite.endpoints['queue']}?{azurite.sas(life=-timedelta(1))}"
    )
    assert "in date" in cli.fails("queue", "count", queue).stderr


@pytest.mark.parametrize("sas", ["sp=r&sig=aa%2Bbb%3D", "sp=r&sig=aa+bb=", "?sp=r&sig=aa%2bbb%3d"])
def test_a_sas_is_escaped_exactly_once(azconn, intercept, sas):
    mock = intercept(None, lambda _: azure_error(404, "QueueNotFound"))
    cli = azconn.with_env(AZURE_STORAGE_SAS_TOKEN=sas)
    cli.fails("queue", "peek", "orders", "--queue-endpoint", mock.endpoints["queue"])

    [request] = mock.requests
    assert "?sp=r&sig=aa%2Bbb%3D&" in request.target and "authorization" not in request.headers


def test_a_leading_question_mark_does_not_break_a_rename(azconn, fake, filesystem, intercept):
    firewall = azure_error(403, "AuthorizationFailure")
    proxy = intercept(fake, lambda request: firewall if request.service == "blob" else None)
    credential = proxy.connection_string_with("SharedAccessSignature=?sv=2022-11-02&sig=aa%3D")
    cli = azconn.with_env(AZURE_STORAGE_CONNECTION_STRING=credential)
    cli.run("blob", "put", f"{filesystem}/d/x", "-", "--service", "adls", input="hello")

    [source] = filter(None, (request.headers.get("x-ms-rename-source") for request in proxy.requests))
    assert source.partition("?")[2] == "sv=2022-11-02&sig=aa%3D"
    assert fake.filesystem(filesystem).get_file_client("d/x").download_file().readall() == b"hello"


def test_anonymous_reads_only_what_is_public(azconn, azurite, container, name):
    azurite.blobs.create_container(name, public_access="blob").upload_blob("x", b"public")
    azurite.container(container).upload_blob("x", b"private")
    cli = azconn.on(azurite)
    assert cli.run("blob", "get", f"{name}/x", "-", "--auth", "anonymous").text == "public"
    assert "not public" in cli.fails("blob", "get", f"{container}/x", "-", "--auth", "anonymous").stderr
