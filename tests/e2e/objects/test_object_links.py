"""`blob link`: Microsoft's SDK uses what it prints."""

import json
from base64 import urlsafe_b64decode, urlsafe_b64encode
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl, urlsplit

import pytest
from azure.core.exceptions import HttpResponseError
from azure.storage.blob import BlobClient
from object_store import step

from harness import azurite_token


def client(url, server=None):
    trust = str(server.ca) if server else True
    return BlobClient.from_blob_url(url, api_version="2023-11-03", retry_total=0, connection_verify=trust)


def token_of_a_user():
    header, claims, signature = azurite_token().split(".")
    claims = {**json.loads(urlsafe_b64decode(claims + "==")), "oid": "a-user", "tid": "a-tenant"}
    return ".".join([header, urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("="), signature])


@pytest.mark.parametrize("name", ["a", "dir/é +&=#.txt"])
def test_a_link_reads_one_object_and_nothing_more(blobs, name):
    blobs.write(name, b"hello")
    blobs.write("other", b"secret")
    url = blobs.blob("link", name, "--expires", "2h").text.strip()

    assert client(url).download_blob().readall() == b"hello"
    query = urlsplit(url).query
    life = datetime.fromisoformat(dict(parse_qsl(query))["se"]) - datetime.now(UTC)
    assert timedelta(minutes=110) < life <= timedelta(hours=2)
    with pytest.raises(HttpResponseError):
        client(url).upload_blob(b"x", overwrite=True)
    with pytest.raises(HttpResponseError):
        client(f"{blobs.client('other').url}?{query}").download_blob()


def test_a_link_for_writing_creates_and_cannot_delete(blobs):
    [answer] = blobs.job(step("link-object", name="new", expires=600, write=True))
    client(answer["url"]).upload_blob(b"hello")
    with pytest.raises(HttpResponseError):
        client(answer["url"]).delete_blob()
    assert blobs.read("new") == b"hello"


def test_a_link_that_could_not_work_is_refused(blobs):
    blobs.write("a", b"x")
    assert "--expires" in blobs.blob("link", "a", how="fails").stderr
    assert "--expires" in blobs.blob("link", "a", "--expires", "0", how="fails").stderr
    assert "BlobNotFound" in blobs.blob("link", "missing", "--expires", "1h", how="fails").stderr
    blobs.use_sas(blobs.server.sas())
    assert "AZURE_STORAGE_KEY" in blobs.blob("link", "a", "--expires", "1h", how="fails").stderr


@pytest.fixture
def logged_in(azconn, azurite_tls, name):
    azurite_tls.blobs.create_container(name).upload_blob("a", b"hello")
    return azconn.on(azurite_tls).with_env(
        AZURE_STORAGE_CONNECTION_STRING=azurite_tls.connection_string_with(""), AZCONN_TOKEN=token_of_a_user()
    )


def test_a_login_signs_with_a_delegation_key(logged_in, azurite_tls, name):
    url = logged_in.run("blob", "link", f"{name}/a", "--expires", "1h").text.strip()
    assert "skoid=a-user" in url and "spr=https" in url
    assert client(url, azurite_tls).download_blob().readall() == b"hello"
    assert "7 days" in logged_in.fails("blob", "link", f"{name}/a", "--expires", "8d").stderr


def test_a_copy_under_a_login_shows_a_sas_and_no_token(logged_in, azurite_tls, name, intercept, certificates):
    azurite_tls.container(name).upload_blob("b", b"hello")
    sources = []

    def read_source(request):
        """Over TLS, Azurite cannot read from itself. So the SDK reads the source, for a plain block."""
        if "x-ms-copy-source" in request.headers:
            assert [header for header, value in request.headers.items() if "eyJ" in value] == [
                "authorization"
            ]
            sources.append(url := request.headers.pop("x-ms-copy-source"))
            request.body = client(url, azurite_tls).download_blob().readall()
            del request.headers["x-ms-source-range"], request.headers["x-ms-source-if-match"]

    proxy = intercept(azurite_tls, read_source, tls=certificates)
    cli = logged_in.with_env(AZURE_STORAGE_CONNECTION_STRING=proxy.connection_string_with(""))
    other = azurite_tls.blobs.create_container(f"{name}-new")
    cli.run("blob", "copy", name, other.container_name, "-r")

    assert other.download_blob("b").readall() == b"hello"
    assert proxy.count(comp="userdelegationkey") == 1
    assert len(sources) == 2 and all("skoid=" in url and "sp=r&" in url for url in sources)
