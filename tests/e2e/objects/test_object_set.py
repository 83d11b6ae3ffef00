"""`blob set` and `blob put --tier`."""

import hashlib

import pytest
from azure.storage.blob import ContentSettings
from object_store import BLOCK, noise, once, step

from harness import RESET

MD5 = bytearray(hashlib.md5(b"x").digest())
SETTINGS = ContentSettings("text/x-old", "identity", "cy", "attachment", "no-cache", MD5)


def test_set_keeps_all_that_was_not_named(blobs):
    blobs.write("a", b"x", content_settings=SETTINGS, metadata={"kept": "1", "changed": "2", "gone": "3"})
    flags = ["--metadata", "changed=4", "--metadata", "gone=", "--metadata", "new=5"]
    [shown] = blobs.blob("set", "a", "--content-type", "text/x-new", "--tier", "cool", *flags).lines

    stored = blobs.properties("a")
    assert dict(stored.content_settings) == {**SETTINGS, "content_type": "text/x-new"}
    assert stored.metadata == shown["metadata"] == {"kept": "1", "changed": "4", "new": "5"}
    assert (stored.blob_tier, stored.etag) == ("Cool", shown["etag"])


@pytest.mark.parametrize("flags", [["--content-type", "text/x-new"], ["--metadata", "ours=1"]])
def test_set_leaves_a_newer_version_alone(blobs, flags):
    blobs.write("a", b"x")

    def replace(_):
        blobs.write("a", b"x", content_settings=SETTINGS, metadata={"theirs": "1"})

    blobs.intercept(once(lambda request: request.method == "PUT", replace))
    assert "changed" in blobs.blob("set", "a", *flags, how="fails").stderr
    stored = blobs.properties("a")
    assert (stored.content_settings.content_type, stored.metadata) == ("text/x-old", {"theirs": "1"})


def test_set_does_not_call_its_own_lost_change_another_writers(blobs):
    blobs.write("a", b"x")
    blobs.intercept(
        once(lambda request: request.method == "PUT", lambda request: request.forward() and RESET)
    )
    lost, nothing = blobs.job(step("set-object", name="a", metadata={"b": "1"}), step("set-object", name="a"))
    assert (lost["error"]["cause"], nothing["error"]["cause"]) == ("outcome-unknown", "invalid")


def test_put_takes_a_tier(blobs):
    (blobs.directory / "d").mkdir()
    blobs.put("small", blobs.file("d/file", b"x"), "--tier", "cool")
    blobs.put("large", "-", "--tier", "archive", input=noise(BLOCK + 1))
    blobs.put("folder", "d", "-r", "--tier", "cold")
    tiers = [blobs.properties(name).blob_tier for name in ("small", "large", "folder/file")]
    assert tiers == ["Cool", "Archive", "Cold"]


def test_a_tier_is_not_dropped_by_going_through_dfs(dfs):
    assert "AuthorizationFailure" in dfs.put("a", "-", "--tier", "cool", input="x", how="fails").stderr
    assert dfs.names() == []
