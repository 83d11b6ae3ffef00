"""An option is obeyed or refused, and a URL stands for a name only in its own field."""

import re

import pytest
from azure.storage.blob import generate_blob_sas
from object_store import Store, content, problem, step

from harness import ACCOUNT, KEY, Response


def test_an_option_that_cannot_be_obeyed_is_refused_before_anything_is_sent(blobs):
    file, proxy = str(blobs.file("file", b"old")), blobs.intercept()
    url = f"{proxy.endpoints['blob']}/{blobs.container}/a"
    cases = [
        ("overwrite", step("get-object", name="a", overwrite=True)),
        ("overwrite", step("open-download", name="a", overwrite=True)),
        ("append", step("get-object", name="a", append=True)),
        ("append", step("get-object", name="a", file=file, append=True, overwrite=True)),
        ("file", step("open-download", name="a", file=file)),
        ("file", step("start-get", name="a")),
        ("file", step("open-upload", name="a", file=file)),
        ("growing", step("put-object", name="a", text="x", growing=True)),
        ("growing", step("open-upload", name="a", growing=True)),
        ("content_type", step("put-object", name="a", text="x", content_type=" ")),
        ("with_snapshots", step("stat-object", name="a", with_snapshots=True)),
        ("name", step("delete-object", name="b", url=url)),
        ("name", step("put-object", name="b", url=url, text="x")),
        ("container", step("get-object", container="other", url=url)),
        ("prefix", step("list-objects", prefix="b", url=url)),
    ]
    answers = blobs.job(*(each for _, each in cases), flags=["--dir", blobs.directory])
    for (option, each), answer in zip(cases, answers, strict=True):
        assert problem(answer) == ("bad-option-value", "invalid"), each
        assert re.search(rf"(leave out|needs|^line \d+:) `?{option}\b", answer["error"]["message"]), each
    assert proxy.requests == []


def test_every_object_call_takes_a_url(blobs):
    container = f"{blobs.server.endpoints['blob']}/{blobs.container}"
    url = f"{container}/d/a%20b%25"
    put, beside, shown, listing, got = blobs.job(
        step("put-object", url=url, text="x"),
        step("put-object", url=container, text="y", properties={"ObjectName": "other"}),
        step("stat-object", url=url),
        step("list-objects", url=f"{container}/d/"),
        step("get-object", url=url),
    )
    assert put["name"] == shown["name"] == "d/a b%" and (beside["name"], content(got)) == ("other", b"x")
    assert [entry["name"] for entry in listing["objects"]] == ["d/a b%"]
    assert blobs.job(step("delete-object", url=url))[0]["ok"] and blobs.names() == ["other"]


def test_a_url_of_another_account_is_refused(blobs, intercept):
    other = intercept(None, lambda _: Response(500))
    url = other.endpoints["blob"].replace(ACCOUNT, "someoneelse") + f"/{blobs.container}/a"
    blobs.write("a", b"x")
    [answer] = blobs.job(step("delete-object", url=url))
    assert (answer["error"]["cause"], other.requests, blobs.names()) == ("invalid", [], ["a"])


def test_a_secret_is_neither_stored_as_a_name_nor_echoed(blobs):
    sas_url = f"{blobs.server.endpoints['blob']}/box/a?sv=2023-11-03&sp=r&sig=hush%2Bhush"
    settings = "AccountName=a;AccountKey=hushhush"
    steps = [step("put-object", name=name, text="x") for name in (sas_url, settings)]
    steps += [
        step("open-upload", name=sas_url),
        step("put-object", text="x", properties={"ObjectName": sas_url}),
    ]
    puts = blobs.job(*steps)
    reads = blobs.job(step("get-object", name=sas_url), step("list-objects", container=sas_url))
    assert set(map(problem, puts)) == {("bad-option-value", "invalid")}
    assert not any(answer["ok"] for answer in reads)
    assert "hush" not in str(puts + reads) and blobs.names() == []


def test_a_name_that_only_looks_like_a_url_is_literal(blobs):
    name = "https://example.test/page?design=1&sig=x"
    assert blobs.job(step("put-object", name=name, text="x"))[0]["ok"] and blobs.names() == [name]


@pytest.mark.parametrize("exists", [True, False], ids=["to read", "to write"])
def test_a_sas_for_one_blob_passes_the_check(blobs, exists):
    if exists:
        blobs.write("a", b"x")
    sas = generate_blob_sas(
        ACCOUNT, blobs.container, "a", account_key=KEY, permission="rw", expiry="2099-01-01T00:00:00Z"
    )
    url = f"{blobs.server.endpoints['blob']}/{blobs.container}/a?{sas}"
    cli = blobs.cli.with_env(AZURE_STORAGE_CONNECTION_STRING=None)
    cli.with_env(AZURE_STORAGE_SAS_TOKEN=url).run("check")
    cli.with_env(AZURE_STORAGE_SAS_TOKEN=url.replace("sp=rw", "sp=rwd")).fails("check")


def test_a_onelake_workspace_takes_the_containers_place(azconn, intercept):
    mock = intercept(None, lambda _: Response(200, headers={"etag": '"1"', "content-length": "7"}))
    origin = mock.endpoints["blob"].removesuffix(f"/{ACCOUNT}")
    settings = f"AccountName=onelake;SharedAccessSignature=sv=1&sig=x;BlobEndpoint={origin}"
    store = Store("blob", mock, "Sales Team_EU", azconn, intercept)
    store.cli = store.cli.with_env(AZURE_STORAGE_CONNECTION_STRING=settings)
    assert store.blob("stat", "Lake.Lakehouse/Files/a.csv").lines[0]["size"] == 7
    assert mock.requests[0].target.startswith("/Sales%20Team_EU/Lake.Lakehouse/Files/a.csv?")
    assert problem(store.job(step("stat-object", container="..", name="a"))[0])[1] == "invalid"
