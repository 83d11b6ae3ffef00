"""URLs in place of names. An Azure host in one is never dialled: requests go to the connection itself."""

from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest
from azure.storage.blob import generate_blob_sas, generate_container_sas
from azure.storage.queue import generate_queue_sas

from e2e.jobs.driver import run_job, step
from harness import ACCOUNT, KEY, azure_error

TOMORROW = datetime.now(UTC) + timedelta(days=1)
NAME = "year=2024/a b+é#1 100%.txt"
FORMS = {
    "emulator": "{blob}/{box}/{escaped}",
    "portal": f"https://{ACCOUNT}.blob.core.windows.net/{{box}}/{{escaped}}",
    "escaped slashes": f"https://{ACCOUNT}.blob.core.windows.net/{{box}}/{{all_escaped}}",
    "unescaped": f"https://{ACCOUNT}.blob.core.windows.net/{{box}}/{NAME}",
    "data lake event": f"https://{ACCOUNT}.dfs.core.windows.net/{{box}}/{{escaped}}",
    "routed": f"https://{ACCOUNT}-internetrouting.blob.core.windows.net/{{box}}/{{escaped}}",
    "wasbs": f"wasbs://{{box}}@{ACCOUNT}.blob.core.windows.net/{{escaped}}",
    "quoted": '"{blob}/{box}/{escaped}"\r',
}


@pytest.fixture
def blob(azurite, container):
    return azurite.container(container).upload_blob(NAME, b"content")


def blob_sas(container, name=NAME, permission="r", expiry=TOMORROW):
    return generate_blob_sas(ACCOUNT, container, name, account_key=KEY, permission=permission, expiry=expiry)


@pytest.mark.parametrize("form", FORMS)
def test_a_url_names_the_same_object_in_every_form(azconn, azurite, container, blob, form):
    url = FORMS[form].format(
        blob=azurite.endpoints["blob"], box=container, escaped=quote(NAME), all_escaped=quote(NAME, safe="")
    )
    assert azconn.on(azurite).run("blob", "get", url, "-").text == "content"
    run_job(azconn.on(azurite), step("delete-object", url=url))
    assert not blob.exists()


def test_an_abfss_url_chooses_the_data_lake_api(azconn, fake, filesystem, intercept):
    fake.filesystem(filesystem).get_file_client("d/x").upload_data(b"x", overwrite=True)
    proxy = intercept(fake)
    azconn.on(proxy).run("blob", "delete", f"abfss://{filesystem}@{ACCOUNT}.dfs.core.windows.net/d/x")
    assert [request.service for request in proxy.matching("DELETE")] == ["dfs"]


def test_a_sas_url_needs_no_other_setting(azconn, azurite, container, blob, queue):
    assert azconn.run("blob", "get", f"{blob.url}?{blob_sas(container)}", "-").text == "content"
    sas = generate_queue_sas(ACCOUNT, queue, KEY, permission="a", expiry=TOMORROW)
    azconn.run("queue", "put", f"{azurite.endpoints['queue']}/{queue}?{sas}", "hello")
    assert azurite.queue(queue).peek_messages()[0].content == "hello"


@pytest.mark.parametrize("others", ["key", "principal", "profile"])
def test_a_sas_url_takes_no_other_credential_or_endpoint(
    azconn, azurite, container, blob, intercept, tmp_path, others
):
    target, elsewhere = intercept(azurite), intercept(None)
    other_account = elsewhere.connection_string_with("AccountName=other")
    (tmp_path / "c.toml").write_text(
        f'[p]\nconnection_string = "{elsewhere.connection_string}"\nauth = "key"'
    )
    variables = {
        "key": elsewhere.env,
        "principal": {"AZCONN_TOKEN": "t", "AZURE_STORAGE_CONNECTION_STRING": other_account},
        "profile": {"AZCONN_CONFIG": "c.toml", "AZCONN_PROFILE": "p"},
    }[others]
    url = f"{target.endpoints['blob']}/{container}/{quote(NAME)}?{blob_sas(container)}"

    assert azconn.with_env(**variables).run("blob", "get", url, "-").text == "content"
    assert not elsewhere.requests and not any("authorization" in r.headers for r in target.requests)


def test_a_credential_never_goes_to_the_host_of_a_url(azconn, azurite, container, blob, intercept):
    stranger = intercept(None)
    url = f"{stranger.endpoints['blob']}/{container}/{quote(NAME)}"
    assert azconn.on(azurite).run("blob", "get", url, "-").text == "content"
    run_job(azconn.on(azurite), step("connect", url=url), step("stat-object", name=NAME))
    with_sas = step("stat-object", connection="own", url=f"{url}?sr=b&sig=x")
    [_, answer] = run_job(azconn.on(azurite), step("connect", connection="own"), with_sas, status=1)
    assert "not this connection's" in answer["error"]["message"]
    for variables in ({"AZCONN_TOKEN": "t"}, {"AZURE_STORAGE_SAS_TOKEN": azurite.sas()}):
        assert "account" in azconn.with_env(**variables).fails("blob", "get", url, "-").stderr
    assert not stranger.requests


def test_a_sas_beside_another_credential_is_refused(azconn, intercept):
    mock = intercept(None)
    connect = step("connect", url=f"{mock.endpoints['blob']}/box?sr=c&sig=x", token="t")
    [answer] = run_job(azconn, connect, status=1)
    assert "holds a SAS" in answer["error"]["message"] and not mock.requests


def test_a_profiles_sas_url_serves_a_url_without_one(azconn, azurite, container, blob, tmp_path):
    sas = generate_container_sas(ACCOUNT, container, KEY, permission="r", expiry=TOMORROW)
    (tmp_path / "c.toml").write_text(f'[p]\nurl = "{azurite.endpoints["blob"]}/{container}?{sas}"')
    cli = azconn.with_env(AZCONN_CONFIG="c.toml", AZCONN_PROFILE="p")
    assert cli.run("blob", "get", blob.url, "-").text == "content"


def test_a_public_url_needs_only_anonymous(azconn, azurite, name):
    public = azurite.blobs.create_container(name, public_access="blob").upload_blob("x", b"public")
    assert azconn.run("blob", "get", public.url, "-", "--auth", "anonymous").text == "public"


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("https://other.blob.core.windows.net/box/x", '"other"'),
        ("https://files.example/box/x", "names no account"),
        (f"https://{ACCOUNT}.file.core.windows.net/share/x", "Azure Files"),
        (f"https://{ACCOUNT}.z6.web.core.windows.net/x", "$web"),
        ("s3://box/x", "s3://"),
        ("abfs://box/x", "CONTAINER@ACCOUNT"),
        ("BLOB/box/x?snapshot=2024-01-01T00:00:00.0000000Z", "snapshot"),
        ("BLOB/box/x?sr=b&sig=x&versionId=2024-01-01T00:00:00.0000000Z", "version"),
        ("BLOB/box/x?sv=2022-11-02", "quote it"),
        ("BLOB/box/what?.txt", "%3F"),
        ("BLOB/box/%FF", "%25"),
    ],
)
def test_a_url_that_cannot_be_obeyed_deletes_nothing(azconn, intercept, url, cause):
    mock = intercept(None)
    assert (
        cause in azconn.on(mock).fails("blob", "delete", url.replace("BLOB", mock.endpoints["blob"])).stderr
    )
    assert not mock.requests


def test_a_containers_url_is_not_taken_for_a_queue(azconn, azurite, queue):
    url = f"{azurite.endpoints['blob']}/{queue}"
    assert "no queue" in azconn.on(azurite).fails("queue", "delete", url, "--yes").stderr
    assert azurite.queue(queue).get_queue_properties()


@pytest.mark.parametrize(
    "route", ["-internetrouting", "-microsoftrouting", "-ipv6", "-dualstack", "-secondary-ipv6"]
)
def test_a_routed_host_keeps_its_route_and_signs_for_the_account(azconn, intercept, route):
    # The mock is the proxy too, so that no name needs resolving.
    mock = intercept(None, lambda _: azure_error(404, "BlobNotFound"))
    origin = mock.endpoints["identity"]
    host = origin.replace("127.0.0.1", f"acct{route}.blob.localhost")
    azconn.with_env(AZURE_STORAGE_SAS_TOKEN=f"{host}/box?sr=c&sig=x").fails(
        "blob", "stat", "box/x", "--proxy", origin
    )
    azconn.with_env(AZURE_STORAGE_KEY=KEY).fails(
        "blob", "stat", "box/x", "--blob-endpoint", host, "--proxy", origin
    )

    assert {request.target.partition("?")[0] for request in mock.requests} == {f"{host}/box/x"}
    assert mock.requests[-1].headers["authorization"].startswith("SharedKey acct:")


@pytest.mark.parametrize(("name", "permission"), [(NAME, "r"), ("not yet", "rw"), ("not yet", "c")])
def test_check_and_verify_accept_a_sas_for_one_blob(azconn, azurite, container, blob, name, permission):
    url = f"{azurite.endpoints['blob']}/{container}/{quote(name)}?{blob_sas(container, name, permission)}"
    assert "failed" not in azconn.with_env(AZURE_STORAGE_SAS_TOKEN=url).run("check").text
    run_job(azconn, step("connect", url=url, verify=True))
    run_job(azconn, step("connect", blob_endpoint=url, verify=True))


def test_check_refuses_a_wrong_or_expired_sas_for_one_blob(azconn, container, blob):
    for sas in (blob_sas(container, "another"), blob_sas(container, expiry=TOMORROW - timedelta(days=2))):
        assert "failed" in azconn.with_env(AZURE_STORAGE_SAS_TOKEN=f"{blob.url}?{sas}").fails("check").text


def test_check_says_that_a_blobs_bare_sas_cannot_be_tried(azconn, azurite, container, blob):
    cli = azconn.with_env(AZURE_STORAGE_SAS_TOKEN=blob_sas(container))
    result = cli.run("check", "--blob-endpoint", f"{azurite.endpoints['blob']}/{container}")
    assert "whole URL" in result.text + result.stderr


def test_check_looks_only_in_the_directory_of_a_directorys_sas(azconn, fake, filesystem, intercept):
    proxy = intercept(fake)
    url = f"{proxy.endpoints['blob']}/{filesystem}/a/b?sr=d&sdd=2&sp=rl&sig=x"
    azconn.with_env(AZURE_STORAGE_SAS_TOKEN=url).run("check")
    assert [request.query["prefix"] for request in proxy.requests] == ["a/b/"]


def test_a_onelake_workspace_may_have_any_name(azconn, intercept):
    mock = intercept(None, lambda _: azure_error(404, "BlobNotFound"))
    endpoint = mock.endpoints["blob"].replace(ACCOUNT, "onelake")
    azconn.fails("blob", "stat", f"{endpoint}/Sales Team_1/Lake.Lakehouse/Files/x?sr=b&sig=x")
    assert mock.requests[0].target.startswith("/onelake/Sales%20Team_1/Lake.Lakehouse/Files/x?")
