"""Blobs that other tools wrote can be read, replaced and deleted."""

import hashlib
import signal

import pytest
from azure.storage.blob import BlobBlock, ContentSettings
from object_store import BLOCK, MIB, Store, content, is_block, noise, once, problem, range_start, step

from harness import STALL, azure_error, wait_until

DATA = noise(BLOCK + MIB)


@pytest.fixture
def flat(fake, name, azconn, intercept):
    """For what Azurite cannot store."""
    fake.blobs.create_container(name)
    return Store("blob", fake, name, azconn, intercept)


def write_literally(store, name, data):
    """The SDK's URL library resolves dot segments, so the name is put in behind its back."""
    escaped = "".join(f"%{byte:02X}" for byte in name.encode())

    def rename(request):
        request.target = request.target.replace("placeholder", escaped)

    store.server.configure(verify_signatures=False)
    store.interceptor(rename).container(store.container).upload_blob("placeholder", data)
    store.server.configure(verify_signatures=True)


# Names


@pytest.mark.parametrize("odd", ["scans/", "a.", "dir./b..", "/lead", "a//"])
def test_a_listed_name_can_be_read_and_deleted(blobs, odd):
    blobs.write(odd, b"theirs")
    assert [entry["name"] for entry in blobs.blob("list", "").lines] == [odd]
    assert blobs.blob("stat", odd).lines[0]["size"] == 6
    assert blobs.get(odd, "-").stdout == b"theirs"
    blobs.blob("delete", odd)
    assert blobs.names() == []


@pytest.mark.parametrize("odd", ["C:\\logs\\a.txt", "./a.csv", "a/../b", "..", "line\nbreak", "a\x01"])
def test_a_name_that_a_url_would_spoil_can_be_read_and_deleted(flat, odd):
    write_literally(flat, odd, b"theirs")
    flat.write("b", b"bystander")
    listing, got = flat.job(step("list-objects"), step("get-object", name=odd, delete=True))
    assert odd in [entry["name"] for entry in listing["objects"]]
    assert (content(got), flat.names()) == (b"theirs", ["b"])


@pytest.mark.parametrize("odd", ["a.", "a/", "x/../a", "../other/a"])
def test_an_odd_name_never_reaches_the_object_that_azure_might_take_it_for(blobs, odd):
    blobs.write("a", b"bystander")
    proxy = blobs.intercept()
    answers = blobs.job(*(step(f"{verb}-object", name=odd) for verb in ("get", "stat", "delete")))
    assert {answer["error"]["cause"] for answer in answers} == {"not-found"}
    assert {request.query.get("comp") for request in proxy.requests} == {"list"}


def test_without_the_right_to_list_an_odd_name_is_deleted_only_by_its_etag(blobs):
    blobs.write("a.", b"theirs")
    blobs.use_sas(blobs.server.sas("rd"))
    got, refused, deleted = blobs.job(
        step("get-object", name="a."),
        step("delete-object", name="a."),
        step("delete-object", name="a.", etag=blobs.properties("a.").etag),
    )
    assert content(got) == b"theirs" and "etag" in refused["error"]["message"]
    assert deleted["ok"] and blobs.names() == []


def test_directory_markers_are_not_listed_and_can_be_deleted(blobs):
    blobs.write("out", b"", metadata={"hdi_isfolder": "true"})
    blobs.write("sub/", b"", metadata={"Hdi_isfolder": "True"})
    blobs.write("out/_SUCCESS", b"")
    assert [entry["name"] for entry in blobs.blob("list", "").lines] == ["out/_SUCCESS"]
    blobs.blob("delete", "out")
    blobs.blob("delete", "sub/")
    assert blobs.names() == ["out/_SUCCESS"]


def test_a_blob_with_content_is_a_file_whatever_its_metadata(blobs):
    blobs.write("a", b"data", metadata={"hdi_isfolder": "true", "Name": "b", "Etag": "c"})
    [entry] = blobs.blob("list", "").lines
    assert (entry["name"], entry["etag"]) == ("a", blobs.properties("a").etag)
    assert blobs.get("a", "-").stdout == b"data"


# Blocks that another tool left


def put_from(store, source, data, **options):
    if source == "file":
        return store.put("a", store.file("in", data), "--overwrite", **options)
    return store.put("a", "-", "--overwrite", input=data, **options)


@pytest.mark.parametrize("source", ["file", "stream"])
@pytest.mark.parametrize("leftover", ["1", "0001", "f" * 36, "f" * 64])
def test_leftover_blocks_do_not_stop_a_put(blobs, source, leftover):
    blobs.write("a", b"old")
    blobs.client("a").stage_block(leftover, b"left")
    seen = []
    proxy = blobs.intercept(lambda _: seen.append(blobs.read("a")))
    put_from(blobs, source, DATA)
    assert blobs.read("a") == DATA
    assert set(seen) == {b"old"} and proxy.count("DELETE") == 0


def test_a_long_stream_goes_past_leftover_blocks(blobs):
    blobs.client("a").stage_block("0001", b"left")
    put_from(blobs, "stream", data := noise(6 * BLOCK + 1))
    assert blobs.read("a") == data


def test_a_long_stream_is_refused_where_leftover_ids_are_too_short_to_be_unique(blobs):
    blobs.write("a", b"old")
    blobs.client("a").stage_block("1", b"left")
    assert "from a file" in put_from(blobs, "stream", noise(6 * BLOCK), how="fails").stderr
    blobs.client("a").commit_block_list([BlobBlock("1")])
    assert blobs.read("a") == b"left"


def test_leftover_blocks_do_not_stop_a_writer_that_may_not_read(blobs):
    blobs.client("a").stage_block("0001", b"left")
    blobs.use_sas(blobs.server.sas("w"))
    put_from(blobs, "file", DATA)
    assert blobs.read("a") == DATA


@pytest.mark.parametrize("code", ["BlockCountExceedsLimit", "BlobArchived"])
def test_a_name_that_takes_no_blocks_is_written_in_one_request(blobs, code):
    blobs.intercept(lambda request: azure_error(409, code) if is_block(request) else None)
    put_from(blobs, "file", DATA)
    assert blobs.read("a") == DATA


# Append and page blobs


def append_blob(store, data):
    client = store.client("a")
    client.create_append_blob()
    for start in range(0, len(data), BLOCK):
        client.append_block(data[start : start + BLOCK])
    return client


def fetched(store, destination, *flags):
    result = store.get("a", destination, *flags)
    return result.stdout if destination == "-" else (store.directory / destination).read_bytes()


@pytest.mark.parametrize("destination", ["out", "-"])
def test_an_append_blob_that_grows_gives_the_bytes_that_it_had_at_the_start(blobs, destination):
    log = append_blob(blobs, DATA)
    blobs.intercept(lambda request: log.append_block(b"more") and None if range_start(request) else None)
    assert fetched(blobs, destination) == DATA


def test_an_append_blob_that_grew_is_not_deleted(blobs):
    log = append_blob(blobs, DATA)
    blobs.intercept(once(range_start, lambda _: log.append_block(b"more") and None))
    assert "copy is complete and kept" in blobs.get("a", "out", "--delete", how="fails").stderr
    assert ((blobs.directory / "out").read_bytes(), blobs.read("a")) == (DATA, DATA + b"more")


@pytest.mark.parametrize("destination", ["out", "-"])
@pytest.mark.parametrize("new", [noise(len(DATA) + 1, 1), b"short"], ids=["longer", "shorter"])
def test_an_append_blob_that_is_replaced_fails_the_get(blobs, destination, new):
    append_blob(blobs, DATA)
    replace = once(range_start, lambda _: append_blob(blobs, new) and None)

    def hide_the_creation_time(request):
        """It counts whole seconds, so it cannot be relied on."""
        replace(request)
        reply = request.forward()
        reply.headers.pop("x-ms-creation-time", None)
        return reply

    blobs.intercept(hide_the_creation_time)
    assert "changed" in blobs.get("a", destination, "--concurrency", 1, how="fails").stderr
    assert blobs.files() == []


def test_a_sparse_page_blob_reads_as_its_pages_and_zeros(blobs):
    disk = blobs.client("a")
    disk.create_page_blob(MIB)
    disk.upload_page(b"x" * 512, MIB // 2, 512)
    assert fetched(blobs, "out") == bytes(MIB // 2) + b"x" * 512 + bytes(MIB // 2 - 512)


# Snapshots, leases and properties


def test_snapshots_are_deleted_only_when_asked(blobs):
    blobs.write("a", b"x")
    blobs.client("a").create_snapshot()
    assert "--with-snapshots" in blobs.blob("delete", "a", how="fails").stderr
    assert blobs.names() == ["a"]
    blobs.blob("delete", "a", "--with-snapshots")
    assert list(blobs.server.container(blobs.container).list_blobs(include=["snapshots"])) == []


def test_with_snapshots_also_deletes_an_object_that_has_none(store):
    store.write("a", b"x")
    store.blob("delete", "a", "--with-snapshots")
    assert store.names() == []


def test_stat_and_a_listing_give_the_tier_type_hash_encoding_and_lease(blobs):
    blobs.write("a", b"x", content_settings=ContentSettings(content_encoding="gzip"))
    blobs.client("a").set_standard_blob_tier("Cool")
    blobs.client("a").acquire_lease()
    shown, listing = blobs.job(step("stat-object", name="a"), step("list-objects"))
    expected = {
        "tier": "Cool",
        "blob_type": "BlockBlob",
        "content_md5": "ndTkYSaMgDT1yFZOFVxnpg==",
        "content_encoding": "gzip",
        "lease_state": "leased",
    }
    for info in (shown, *listing["objects"]):
        assert expected.items() <= info.items()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("site/index.html", "text/html"),
        ("PHOTO.JPG", "image/jpeg"),
        ("a.tar.gz", "application/gzip"),
        ("v1.html/readme", "application/octet-stream"),
        ("a.unheard-of", "application/octet-stream"),
    ],
)
def test_the_content_type_follows_the_extension_unless_one_is_given(store, name, expected):
    store.put(name, "-", input="x")
    assert store.properties(name).content_settings.content_type == expected
    store.put(name, "-", "--overwrite", "--content-type", "text/x-given", input="x")
    assert store.properties(name).content_settings.content_type == "text/x-given"


# The stored MD5


def write_with_md5(store, data, of):
    store.write("a", data)
    store.client("a").set_http_headers(ContentSettings(content_md5=bytearray(hashlib.md5(of).digest())))


@pytest.fixture(params=["blobs", "flat"], ids=["md5 ranges", "crc64 ranges"])
def hashed(request):
    """Writes an object whose stored MD5 is that of other bytes."""
    store = request.getfixturevalue(request.param)
    if request.param == "blobs":
        return store, lambda data, of: write_with_md5(store, data, of)

    def commit(data, of):
        client, digest = store.client("a"), bytearray(hashlib.md5(of).digest())
        blocks = [client.stage_block("1", data) and BlobBlock("1")] if data else []
        client.commit_block_list(blocks, content_settings=ContentSettings(content_md5=digest))

    return store, commit


@pytest.mark.parametrize("size", [0, 1, 1000, len(DATA)])
def test_content_that_contradicts_its_md5_is_neither_kept_nor_deleted(hashed, size):
    store, write = hashed
    write(DATA[:size], b"other")
    old = store.file("out", b"old")
    assert "--ignore-md5" in store.get("a", old, "--overwrite", "--delete", how="fails").stderr
    assert "--ignore-md5" in store.get("a", "-", "--delete", "--allow-loss", how="fails").stderr
    assert problem(store.job(step("get-object", name="a", delete=True))[0]) == ("read", "corrupt")
    assert (store.files(), old.read_bytes(), store.names()) == (["out"], b"old", ["a"])
    assert fetched(store, "-", "--ignore-md5") == DATA[:size]
    assert fetched(store, "new", "--ignore-md5", "--delete") == DATA[:size] and store.names() == []


def test_a_part_of_an_object_is_not_held_to_the_md5_of_the_whole(hashed):
    store, write = hashed
    write(DATA, DATA)
    assert fetched(store, "out") == DATA
    assert fetched(store, "part", "--limit", MIB) == DATA[:MIB]


@pytest.mark.parametrize("is_right", [True, False], ids=["right", "wrong"])
def test_a_resumed_download_is_held_to_the_md5_too(blobs, is_right):
    write_with_md5(blobs, DATA, DATA if is_right else b"other")
    proxy = blobs.intercept(lambda request: STALL if (range_start(request) or 0) >= BLOCK else None)
    process = blobs.get("a", "out", "--ignore-md5", how="start")
    wait_until(lambda: blobs.logged_bytes("out") >= BLOCK)
    process.stop(signal.SIGKILL)
    proxy.handler = None
    result = blobs.get("a", "out", "--delete", check=False)
    assert (result.status, blobs.files(), blobs.names()) == ((0, ["out"], []) if is_right else (1, [], ["a"]))


def test_an_append_blobs_stale_md5_is_no_error(blobs):
    log = append_blob(blobs, b"first")
    log.set_http_headers(ContentSettings(content_md5=bytearray(hashlib.md5(b"first").digest())))
    log.append_block(b", second")
    assert fetched(blobs, "out") == b"first, second"
