"""`blob copy`, against Azurite. The fake reads no block from a URL."""

import hashlib
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl, urlsplit

import pytest
from azure.storage.blob import BlobClient, ContentSettings
from object_store import MIB, is_block, is_publish, noise, once, step

from harness import KEY, RESET, azure_error


def copy(store, source, target, *flags, how="run"):
    source = source if "://" in source else f"{store.container}/{source}"
    return getattr(store.cli, how)("blob", "copy", source, f"{store.container}/{target}", *flags)


@pytest.fixture
def elsewhere(blobs, tmp_path):
    """The profile "old": the same Azurite at another origin. Gives what each of the two origins sees."""
    source = blobs.interceptor(None)

    def as_one_server(request):
        # Azurite reads a source only from its own host.
        request.headers["host"] = urlsplit(source.endpoints["blob"]).netloc

    target = blobs.intercept(as_one_server)
    profiles = tmp_path / "profiles.toml"
    profiles.write_text(f'[old]\nconnection_string = "{source.connection_string}"\n')
    blobs.cli = blobs.cli.with_env(AZCONN_CONFIG=profiles)
    return source, target


@pytest.mark.parametrize("size", [0, 5, 17 * MIB])
def test_a_copy_keeps_content_properties_and_metadata_and_passes_no_byte(blobs, size):
    data = noise(size)
    md5 = bytearray(hashlib.md5(data).digest())
    settings = ContentSettings("text/x-a", "identity", "cy", "attachment", "no-cache", md5)
    blobs.write("dir/é %20+#.txt", data, content_settings=settings, metadata={"team": "sales"})
    proxy = blobs.intercept()

    assert copy(blobs, "dir/é %20+#.txt", "new/", "--tier", "cool").summary["size"] == size

    copied = blobs.properties("new/é %20+#.txt")
    assert blobs.read(copied.name) == data
    assert dict(copied.content_settings) == dict(settings)
    assert (copied.metadata["team"], copied.blob_tier) == ("sales", "Cool")
    assert proxy.count("GET") == 0 and proxy.count(comp="block") == -(-size // (16 * MIB))


def test_a_copy_replaces_only_when_asked_and_never_itself(blobs):
    blobs.write("a", b"new")
    blobs.write("b", b"old")
    assert "--overwrite" in copy(blobs, "a", "b", how="fails").stderr
    assert blobs.read("b") == b"old"
    copy(blobs, "a", "b", "--overwrite")
    assert blobs.read("b") == b"new"
    assert "onto itself" in copy(blobs, "a", "a", "--overwrite", how="fails").stderr
    assert "BlobNotFound" in copy(blobs, "missing", "b", "--overwrite", how="fails").stderr


def test_a_source_that_changes_leaves_the_target_whole(blobs):
    blobs.write("a", b"first")
    blobs.write("b", b"old")
    blobs.intercept(once(is_block, lambda _: blobs.write("a", b"later")))
    assert "changed as it was being copied" in copy(blobs, "a", "b", "--overwrite", how="fails").stderr
    assert blobs.read("b") == b"old"


def test_a_source_that_azure_cannot_read_is_named_without_its_sas(blobs):
    blobs.write("a", b"x")
    blobs.intercept(lambda request: azure_error(403, "CannotVerifyCopySource") if is_block(request) else None)
    stderr = copy(blobs, "a", "b", "-vv", how="fails").stderr
    assert f'{blobs.container}/a"' in stderr and "firewall" in stderr and "sig=" not in stderr
    assert blobs.names() == ["a"]


def test_a_copy_knows_its_own_commit_when_the_reply_is_lost(blobs):
    blobs.write("a", b"x")
    lose = once(is_publish, lambda request: request.forward() and RESET)
    blobs.intercept(lose)
    copy(blobs, "a", "b")
    assert lose.hits and blobs.read("b") == b"x"


@pytest.mark.parametrize("service", ["blob", "adls"])
def test_a_folder_is_copied_past_a_failure(blobs, service):
    originals = ["logs-old/x.log", "logs/a.log", "logs/d/b.log", "logs/skip.tmp", "logs/taken.log"]
    for name in [*originals, "new/taken.log"]:
        blobs.write(name, name.encode())
    flags = ["-r", "--exclude", "*.tmp", "--service", service]

    planned = copy(blobs, "logs", "new", *flags, "--dry-run", how="fails")
    assert sorted(line["name"] for line in planned.lines) == ["a.log", "d/b.log"]
    assert blobs.names() == [*originals, "new/taken.log"]

    result = copy(blobs, "logs", "new", *flags, how="fails")
    assert (result.status, result.summary["transferred"], result.summary["failed"]) == (1, 2, 1)
    assert blobs.names() == [*originals, "new/a.log", "new/d/b.log", "new/taken.log"]
    assert (blobs.read("new/d/b.log"), blobs.read("new/taken.log")) == (b"logs/d/b.log", b"new/taken.log")
    assert "no object below" in copy(blobs, "logs/a.log", "new", "-r", how="fails").stderr
    assert "lies in the other" in copy(blobs, "logs", "logs/d", "-r", how="fails").stderr


def test_another_account_sees_only_a_short_read_sas(blobs, elsewhere):
    source, target = elsewhere
    blobs.write("a", b"hello")
    copy(blobs, "a", "b", "--from-profile", "old")

    assert blobs.read("b") == b"hello"
    assert [request.method for request in source.requests] == ["HEAD"]
    [block] = target.matching(comp="block")
    url = block.headers["x-ms-copy-source"]
    sas = dict(parse_qsl(urlsplit(url).query))
    assert url.startswith(source.endpoints["blob"]) and KEY not in url
    assert (sas["sp"], sas["sr"]) == ("r", "b")
    assert datetime.fromisoformat(sas["se"]) <= datetime.now(UTC) + timedelta(hours=1)
    assert BlobClient.from_blob_url(url, api_version="2023-11-03").download_blob().readall() == b"hello"


def test_a_sas_url_is_a_source_unless_it_allows_more_than_reading(blobs, elsewhere):
    source, target = elsewhere
    blobs.write("logs/a", b"hello")
    url = f"{source.endpoints['blob']}/{blobs.container}/logs?"
    assert "more than reading" in copy(blobs, url + source.sas("rwdl"), "new", "-r", how="fails").stderr
    assert not target.requests

    copy(blobs, url + source.sas("rl"), "new", "-r")
    assert blobs.read("new/a") == b"hello"
    assert source.requests and not any("authorization" in request.headers for request in source.requests)


def test_a_job_copies_within_its_account_and_from_its_source(blobs, elsewhere):
    source, _ = elsewhere
    blobs.write("d/a", b"hello")
    origin = {"from_container": blobs.container, "from_source": True}
    one, folder, again = blobs.job(
        step("copy-object", from_name="d/a", name="b", **origin),
        step("copy-folder", from_name="d", name="e", **origin),
        step("set-source", connection_string=source.connection_string),
        from_profile="old",
    )
    assert (one["size"], folder["transferred"], again["ok"]) == (5, 1, False)
    assert blobs.names() == ["b", "d/a", "e/a"]

    blobs.cli = blobs.cli.on(blobs.server)
    no_source, own, _, ungranted = blobs.job(
        step("copy-object", from_name="b", name="c", **origin),
        step("copy-object", from_name="b", name="c"),
        step("set-source", connection_string=source.connection_string),
        step("copy-object", from_name="b", name="f", **origin),
    )
    assert "set-source" in no_source["error"]["message"] and own["ok"]
    assert ungranted["error"]["cause"] == "denied-by-host"
