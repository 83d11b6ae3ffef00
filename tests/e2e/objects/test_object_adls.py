"""What only ADLS has: directories, events that watch a name, and a second endpoint to write through."""

import socket
import time

import pytest
from object_store import BLOCK, is_block, is_publish, noise, once, problem, step

from harness import ACCOUNT, KEY, RESET, STALL, Response, Server, azure_error

SIZES = pytest.mark.parametrize("size", [0, 3, BLOCK + 1], ids=["empty", "small", "large"])


@SIZES
def test_a_put_writes_only_the_real_name_and_makes_its_directories(lake, size):
    """So that name raises BlobCreated, an immutable container takes it, and a kill leaves no file."""
    proxy = lake.intercept()
    lake.put("x/y/a", lake.file("in", noise(size)))
    assert {(request.service, request.path) for request in proxy.requests} == {
        ("blob", f"/{lake.container}/x/y/a")
    }
    paths = lake.server.filesystem(lake.container).get_paths()
    assert {path.name: path.is_directory for path in paths} == {"x": True, "x/y": True, "x/y/a": False}
    assert lake.read("x/y/a") == noise(size)


def test_a_killed_put_leaves_nothing(lake):
    stalled = once(is_publish, lambda _: process.kill() and STALL)
    lake.intercept(stalled)
    process = lake.put("a", "-", how="start")
    process.send(noise(BLOCK + 1))
    assert process.wait().status != 0 and stalled.hits and lake.names() == []


@pytest.mark.parametrize(
    "refusal",
    [azure_error(409, "BlobImmutableDueToPolicy"), azure_error(412, "LeaseIdMissing")],
    ids=["immutable", "leased"],
)
def test_a_refusal_that_concerns_the_file_is_not_tried_again_through_dfs(lake, refusal):
    proxy = lake.intercept(lambda request: refusal if request.method == "PUT" else None)
    lake.put("a", "-", "--overwrite", input="x", how="fails")
    assert {request.service for request in proxy.requests} == {"blob"}


def test_a_sas_that_could_not_remove_a_temporary_file_makes_none(lake):
    refusal = azure_error(403, "AuthorizationPermissionMismatch")
    proxy = lake.intercept(lambda request: refusal if is_block(request) else None)
    lake.use_sas(lake.server.sas("c"), proxy)
    lake.put("a", "-", input=noise(BLOCK + 1), how="fails")
    assert {request.service for request in proxy.requests} == {"blob"}


def test_one_busy_answer_does_not_turn_a_put_to_dfs(lake):
    busy = azure_error(503, "ServerBusy")
    proxy = lake.intercept(lambda _: busy if proxy.count() <= 4 else None)
    lake.put("a", "-", input="x")
    assert {request.service for request in proxy.requests} == {"blob"}


BLOB_ENDPOINTS = {
    "firewall": lambda _: azure_error(403, "AuthorizationFailure"),
    "read only": lambda request: (
        azure_error(403, "AuthorizationFailure") if request.method == "PUT" else None
    ),
    "proxy": lambda _: Response(403, b"<html>Blocked</html>"),
    "gateway": lambda _: Response(502, b"<html>No such host</html>"),
    "reset": lambda _: RESET,
}


@SIZES
@pytest.mark.parametrize("source", ["in", "-"])
@pytest.mark.parametrize("blob_endpoint", BLOB_ENDPOINTS)
def test_a_put_goes_through_dfs_where_the_blob_endpoint_takes_no_writes(lake, blob_endpoint, source, size):
    lake.intercept(
        lambda request: BLOB_ENDPOINTS[blob_endpoint](request) if request.service == "blob" else None
    )
    data = lake.file("in", noise(size)).read_bytes()
    assert "dfs" in lake.put("d/a.csv", source, input=data if source == "-" else b"").stderr
    assert (lake.names(), lake.read("d/a.csv")) == (["d/a.csv"], data)
    assert lake.properties("d/a.csv").content_settings.content_type == "text/csv"


def test_a_silent_blob_endpoint_is_asked_once_for_all_puts(lake):
    proxy = lake.intercept(lambda request: STALL if request.service == "blob" else None)
    answers = lake.job(*(step("put-object", name=name, text="x") for name in "abc"), timeout=3600)
    assert all(answer["ok"] for answer in answers) and lake.names() == list("abc")
    assert 1 <= sum(request.service == "blob" for request in proxy.requests) <= 2


@pytest.mark.parametrize("blob_endpoint", ["closed", "not set"])
def test_a_put_needs_only_the_dfs_endpoint(lake, blob_endpoint):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        endpoints = {"dfs": lake.server.endpoints["dfs"]}
        credential = f"SharedAccessSignature={lake.server.sas()}"
        if blob_endpoint == "closed":
            endpoints["blob"] = f"http://127.0.0.1:{closed.getsockname()[1]}/{ACCOUNT}"
            credential = f"AccountName={ACCOUNT};AccountKey={KEY}"
        settings = Server(endpoints).connection_string_with(credential)
        lake.cli = lake.cli.with_env(AZURE_STORAGE_CONNECTION_STRING=settings)
        lake.put("a", "-", input=noise(BLOCK + 1))
    assert lake.read("a") == noise(BLOCK + 1)


def test_dfs_writes_a_temporary_file_and_renames_it_after_every_append(dfs):
    def check_order(request):
        if request.query.get("position") == "0":
            time.sleep(0.3)
        if request.query.get("action") == "flush":
            assert [r.status for r in proxy.requests if r.query.get("action") == "append"] == [202, 202]

    proxy = dfs.intercept(check_order)
    dfs.put("x/y/a", dfs.file("in", noise(BLOCK + 1)))
    *writes, rename = [r for r in proxy.requests if r.service == "dfs" and r.method != "HEAD"]
    assert [request.query.get("action") for request in writes] == [None, "append", "append", "flush"]
    assert {request.headers["content-type"] for request in writes[1:3]} == {"application/octet-stream"}
    [temporary] = {request.path for request in writes}
    assert rename.headers["x-ms-rename-source"] == temporary != rename.path


def test_bytes_that_the_server_dropped_are_not_reported_as_stored(dfs):
    def drop_the_bytes(request):
        if request.query.get("action") == "flush":
            request.target = request.target.replace("position=3", "position=0")

    dfs.write("a", b"old")
    dfs.server.configure(verify_signatures=False)
    dfs.intercept(drop_the_bytes)
    [answer] = dfs.job(step("put-object", name="a", text="new", overwrite=True))
    assert problem(answer) == ("write", "corrupt") and "0 of" in answer["error"]["message"]
    assert (dfs.names(), dfs.read("a")) == (["a"], b"old")


def test_a_rival_that_creates_the_path_before_the_flush_does_no_harm(dfs):
    handler = once(lambda request: request.query.get("action") == "flush", lambda _: dfs.write("a", b""))
    dfs.intercept(handler)
    dfs.put("a", "-", "--overwrite", input="mine")
    assert handler.hits and dfs.read("a") == b"mine"


def test_a_sas_with_a_question_mark_can_rename(dfs):
    dfs.use_sas(f"?{dfs.server.sas()}", dfs.intercept())
    dfs.put("d/a b", "-", input="x")
    assert dfs.read("d/a b") == b"x"


def test_an_unfinished_upload_is_not_listed(dfs):
    """A job that lists a directory and takes each file must not be given half of one."""
    job = dfs.start_job()
    job(step("open-upload", name="d/a"))
    job(step("write", text="x" * (BLOCK + 1)))
    assert job(step("flush"))["ok"]
    assert len(dfs.names()) == 1
    assert dfs.blob("list", "d/").lines == dfs.blob("list", "d").lines == []


def test_a_temporary_file_that_cannot_be_removed_is_named(dfs):
    barred = azure_error(409, "PathImmutableDueToPolicy", dfs=True)
    dfs.intercept(lambda request: barred if is_publish(request) or request.method == "DELETE" else None)
    put, summary = dfs.job(step("put-object", name="a", text="x"), step("disconnect"))
    [left] = dfs.names()
    assert not put["ok"] and summary["error"]["subjects"] == [f"{dfs.container}/{left}"]


@pytest.mark.parametrize("service", ["adls", "blob"])
def test_a_directory_is_not_taken_for_a_file(lake, service):
    lake.write("d/x.csv", b"1,2")
    lake.service = service
    for command in (["get", "d", "d"], ["get", "d", "-"], ["stat", "d"]):
        assert "is a directory" in lake.blob(*command, how="fails").stderr
    assert lake.files() == []
    assert [entry["name"] for entry in lake.blob("list", "").lines] == ["d/x.csv"]


def test_a_blob_marked_as_a_directory_is_not_saved_as_a_file(blobs):
    blobs.write("d", b"", metadata={"hdi_isfolder": "true"})
    assert "is a directory" in blobs.get("d", "d", how="fails").stderr
    assert blobs.files() == []


@pytest.mark.parametrize("route", ["lake", "dfs"])
@pytest.mark.parametrize(
    "command", [["put", "d", "-", "--overwrite"], ["put", "d/x.csv/below", "-"], ["delete", "d"]]
)
def test_a_clash_with_a_directory_or_file_destroys_nothing(request, route, command):
    lake = request.getfixturevalue(route)
    lake.write("d/x.csv", b"1,2")
    assert "directory" in lake.blob(*command, input="x", how="fails").stderr.lower()
    assert (lake.names(), lake.read("d/x.csv")) == (["d/x.csv"], b"1,2")


def test_an_empty_stream_does_not_replace_a_directory(lake):
    lake.server.filesystem(lake.container).create_directory("d")
    assert "directory" in lake.put("d", "-", "--overwrite", how="fails").stderr
    assert [path.is_directory for path in lake.server.filesystem(lake.container).get_paths()] == [True]
