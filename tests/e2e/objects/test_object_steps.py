"""What only the WIT interface has: message properties, bytes, and transfers in chunks or steps."""

import pytest
from object_store import BLOCK, MIB, content, is_block, noise, problem, range_start, step

from harness import STALL, azure_error


def test_the_name_is_the_option_else_the_property_else_an_error(store):
    properties = {"ObjectName": "property"}
    first, second, third = store.job(
        step("put-object", name="option", text="1", properties=properties),
        step("put-object", text="2", properties=properties),
        step("put-object", text="3"),
    )
    assert (first["name"], second["name"]) == ("option", "property")
    assert problem(third) == ("bad-option-value", "invalid")
    assert {name: store.read(name) for name in store.names()} == {"option": b"1", "property": b"2"}


def test_the_content_is_the_propertys_file_else_the_options_else_the_body(store):
    properties = {"LocalFileName": str(store.file("p", b"property"))}
    option = str(store.file("o", b"option"))
    store.job(
        step("put-object", name="1", text="body", file=option, properties=properties),
        step("put-object", name="2", text="body", file=option),
        step("put-object", name="3", text="body"),
        flags=["--read-dir", store.directory],
    )
    assert [store.read(name) for name in "123"] == [b"property", b"option", b"body"]


@pytest.mark.parametrize("path", ["outside", "granted/../outside", "granted/link"])
def test_a_file_must_lie_in_a_granted_directory(blobs, path):
    outside, granted = blobs.file("outside", b"private"), blobs.directory / "granted"
    granted.mkdir()
    (granted / "link").symlink_to(outside)
    blobs.write("a", b"x")
    file = f"{blobs.directory}/{path}"
    put, get = blobs.job(
        step("put-object", name="b", properties={"LocalFileName": file}),
        step("get-object", name="a", file=file, overwrite=True),
        flags=["--dir", granted],
    )
    assert problem(put) == ("write", "denied-by-host")
    # The link itself lies in the granted directory, so it may be replaced.
    assert path == "granted/link" or problem(get) == ("read", "denied-by-host")
    assert (blobs.names(), outside.read_bytes()) == (["a"], b"private")
    assert blobs.files() == ["granted", "outside"]


def test_errors_have_the_kind_of_their_action(store):
    store.write("a", b"x")
    answers = store.job(
        step("connect", connection="other", key="not base64!", account="someone", **endpoints(store)),
        step("get-object", name="a", file=str(store.file("out", b"old"))),
        step("get-object", name="absent"),
        step("put-object", name="a", text="y"),
        step("delete-object", name="absent"),
        flags=["--dir", store.directory],
    )
    assert list(map(problem, answers)) == [
        ("open", "invalid"),
        ("read", "already-exists"),
        ("read", "not-found"),
        ("write", "already-exists"),
        ("delete", "not-found"),
    ]


def endpoints(store):
    return {f"{service}_endpoint": store.server.endpoints["blob"] for service in ("blob", "queue", "dfs")}


def test_a_service_principal_can_put_and_get(fake_tls, azconn):
    fake_tls.blobs.create_container("lake")
    cli = azconn.on(fake_tls).with_env(
        AZURE_STORAGE_CONNECTION_STRING=fake_tls.connection_string_with("AccountName=devstoreaccount1"),
        AZURE_TENANT_ID="tenant",
        AZURE_CLIENT_ID="client",
        AZURE_CLIENT_SECRET="fake-secret",
    )
    for service in ("blob", "adls"):
        flags = ["--service", service, "--authority", fake_tls.endpoints["identity"]]
        cli.run("blob", "put", f"lake/{service}", "-", *flags, input=service)
        assert cli.run("blob", "get", f"lake/{service}", "-", *flags).text == service


@pytest.mark.parametrize("size", [0, 1, BLOCK, BLOCK + 1])
def test_bytes_round_trip(store, size):
    data = noise(size)
    put, got, first = store.job(
        step("put-object", data, name="a"),
        step("get-object", name="a"),
        step("get-object", name="a", limit=1),
    )
    assert store.read("a") == data == content(got) and content(first) == data[:1]
    assert (put["size"], put["etag"]) == (size, got["etag"])


def test_one_call_carries_64_mib_and_no_more(lake):
    job = lake.start_job()
    assert job(step("put-object", name="most", text="x" * 64 * MIB))["size"] == 64 * MIB
    lake.put("over", "-", input=b"x" * (64 * MIB + 1))
    assert problem(job(step("get-object", name="over", delete=True))) == ("read", "too-large")
    assert content(job(step("get-object", name="over", limit=3))) == b"xxx"
    assert job(step("get-object", name="most"))["text"].count("x") == 64 * MIB
    assert lake.names() == ["most", "over"]


def test_a_chunked_upload_shows_only_when_finished(target):
    data, job = noise(2 * BLOCK + 5), target.start_job()
    job(step("open-upload", name="a"))
    for piece in (data[:1], b"", data[1 : BLOCK + 9], data[BLOCK + 9 :]):
        assert job(step("write", piece))["ok"]
    assert job(step("flush"))["ok"] and "a" not in target.names()
    assert job(step("finish"))["size"] == len(data)
    assert problem(job(step("write", b"late"))) == ("write", "closed")
    assert target.names() == ["a"] and target.read("a") == data


@pytest.mark.parametrize("ending", ["cancel", "disconnect", None])
def test_an_abandoned_upload_leaves_nothing(target, ending):
    steps = [step("open-upload", name="a"), step("write", noise(BLOCK + 1)), step("flush")]
    answers = target.job(*steps, *([step(ending)] if ending else []))
    assert all(answer["ok"] for answer in answers) and target.names() == []


def test_an_upload_that_lost_a_block_cannot_be_finished(target):
    proxy = target.intercept(lambda request: azure_error(400, "InvalidInput") if is_block(request) else None)
    job = target.start_job()
    job(step("open-upload", name="a"))
    job(step("write", noise(BLOCK + 1)))
    assert not job(step("flush"))["ok"]
    proxy.handler = None
    assert not job(step("finish"))["ok"] and target.names() == []


def test_a_chunked_download_gives_the_object_in_order(store):
    store.write("a", data := noise(2 * BLOCK + MIB))
    job = store.start_job()
    job(step("open-download", name="a"))
    assert job(step("info"))["size"] == len(data)
    chunks = list(iter(lambda: content(job(step("read"))), b""))
    assert b"".join(chunks) == data and max(map(len, chunks)) <= BLOCK


def test_a_chunked_download_never_skips_a_failed_range(store):
    store.write("a", noise(2 * BLOCK))
    refusal = azure_error(403, "AuthorizationFailure")
    store.intercept(lambda request: refusal if 0 < (range_start(request) or 0) < BLOCK else None)
    answers = store.job(step("open-download", name="a", delete=True), *[step("read")] * 3, step("finish"))
    assert [answer["ok"] for answer in answers] == [True, True, False, False, False]
    assert store.names() == ["a"]


def test_transfers_in_steps_report_progress_and_can_be_cancelled(store):
    data, out = noise(BLOCK + 1), store.directory / "out"
    proxy = store.intercept(lambda request: STALL if is_block(request) and len(request.body) == 1 else None)
    job = store.start_job("--dir", store.directory)
    job(step("start-put", data, name="a"))
    assert job.advance_until(lambda progress: progress["transferred"] == BLOCK)["total"] == len(data)
    job(step("cancel"))
    assert job(step("advance"))["error"]["cause"] == "closed" and store.names() == []

    store.write("a", data)
    proxy.handler = lambda request: STALL if range_start(request) else None
    job(step("start-get", name="a", file=str(out)))
    job.advance_until(lambda progress: progress["transferred"])
    job(step("cancel"))
    assert not out.exists()
    proxy.handler = None
    job(step("start-get", name="a", file=str(out)))
    assert job.advance_until(lambda progress: progress.get("object"))["transferred"] == len(data)
    assert store.files() == ["out"] and out.read_bytes() == data
