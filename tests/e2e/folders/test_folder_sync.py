"""--sync, --checksum, --prune and --dry-run."""

import os
from hashlib import md5

import pytest
from object_store import MIB, is_publish, noise, once
from trees import AWKWARD, TIME, counts, direction, on_disk, plant, stored, upload

from harness import PTY, azure_error

PRUNE = ("--sync", "--prune")


def test_a_second_sync_only_lists(way, store):
    way.fill_source(AWKWARD)
    way.run("--sync")
    proxy = store.intercept()
    assert counts(way.run(*PRUNE)) == {"unchanged": len(AWKWARD)}
    assert [request.query.get("comp") for request in proxy.requests] == ["list"]


def test_a_sync_moves_what_is_new_or_has_another_size(way):
    way.fill_source({"same": b"1", "longer": b"22", "new": b"3"})
    way.fill_target({"same": b"x", "longer": b"2", "extra": b"4"})
    assert counts(way.run("--sync")) == {"transferred": 2, "unchanged": 1}
    assert way.target() == {"same": b"x", "longer": b"22", "new": b"3", "extra": b"4"}


@pytest.mark.parametrize("verb", ["put", "get"])
@pytest.mark.parametrize("shift", [-(10**9), 1], ids=["older", "a nanosecond newer"])
def test_a_sync_replaces_what_has_another_time(store, local, verb, shift):
    way = direction(verb, store, local)
    way.fill_source({"a": b"new"})
    way.fill_target({"a": b"old"})
    os.utime(local / "a", ns=(TIME, TIME + shift))
    way.run("--sync")
    assert way.target() == {"a": b"new"}


def test_checksum_compares_content_and_not_time(store, local, tmp_path):
    tree = {"small": b"one", "large": noise(5 * MIB), "touched": b"same", "empty": b""}
    plant(local, tree)
    store.put("p", local, "--sync", "--checksum")
    assert store.properties("p/large").content_settings.content_md5 == md5(tree["large"]).digest()
    copy = tmp_path / "copy"
    store.get("p", copy, "--sync")
    edits = {"small": b"two", "large": noise(5 * MIB, 1)}
    plant(local, edits)
    os.utime(local / "touched")
    assert counts(store.put("p", local, "--sync", "--checksum")) == {"transferred": 2, "unchanged": 2}
    assert counts(store.get("p", copy, "--sync", "--checksum")) == {"transferred": 2, "unchanged": 2}
    assert stored(store) == on_disk(copy) == tree | edits


@pytest.mark.parametrize("verb", ["put", "get"])
def test_an_object_with_no_stored_hash_never_equals_a_file(blobs, local, verb):
    plant(local, {"a": b"same"})
    blob = blobs.client("p/a")
    blob.stage_block("0001", b"same")
    blob.commit_block_list(["0001"])
    assert counts(blobs.blob(verb, "p", local, "--sync", "--checksum")) == {"transferred": 1}


def test_prune_deletes_what_the_source_lacks(way):
    way.fill_source({"a": b"1", "d/b": b"2"})
    way.fill_target({"a": b"1", "d/gone": b"x", "old/deep/gone": b"x"})
    assert counts(way.run(*PRUNE)) == {"transferred": 1, "unchanged": 1, "pruned": 2}
    assert way.target() == {"a": b"1", "d/b": b"2"}


def test_prune_removes_the_local_folders_that_it_empties(blobs, local):
    upload(blobs, {"a": b"1"})
    plant(local, {"old/deep/x": b"", "old/y": b""})
    (local / "was empty").mkdir()
    blobs.get("p", local, *PRUNE)
    assert sorted(os.listdir(local)) == ["a", "was empty"]


def test_prune_removes_local_files_whose_names_no_object_could_give(blobs, local):
    upload(blobs, {"a": b"1"})
    plant(local, {".gone.azconn-part": b"", "back\\slash": b"", "C:/b": b""})
    blobs.get("p", local, *PRUNE)
    assert os.listdir(local) == ["a"]


def test_prune_comes_last(blobs, local):
    upload(blobs, {"gone": b"x"})
    plant(local, {"small": b"1", "large": noise(9 * MIB)})
    proxy = blobs.intercept()
    blobs.put("p", local, *PRUNE)
    assert [request.method for request in proxy.requests].index("DELETE") == len(proxy.requests) - 1


def test_nothing_is_pruned_after_a_failure(way, store):
    way.fill_source({"bad": b"1", "good": b"2"})
    way.fill_target({"extra": b"x"})
    store.intercept(lambda request: azure_error(409, "Refused") if request.path.endswith("/bad") else None)
    result = way.run(*PRUNE, how="fails")
    assert way.target() == {"good": b"2", "extra": b"x"}
    assert "nothing is pruned" in result.stderr


@pytest.mark.parametrize("verb", ["put", "get"])
def test_nothing_is_pruned_if_a_page_of_the_listing_fails(lake, local, verb):
    tree = dict.fromkeys("abcde", b"x")
    way = direction(verb, lake, local)
    way.fill_source(tree)
    way.fill_target(tree | {"0": b"extra"})
    lake.server.configure(page_size=2)
    lake.intercept(lambda request: azure_error(400, "Refused") if "marker" in request.query else None)
    assert "Refused" in way.run(*PRUNE, how="fails").stderr
    assert way.target() == tree | {"0": b"extra"}


@pytest.mark.parametrize("source", [None, {}, {"a.tmp": b""}], ids=["missing", "empty", "all excluded"])
def test_nothing_is_pruned_for_an_empty_or_missing_source(way, source):
    way.fill_target({"only copy": b"x"})
    if source is not None:
        way.fill_source(source)
    assert way.run(*PRUNE, "--exclude", "*.tmp", how="fails").status == 1
    assert way.target() == {"only copy": b"x"}


def test_prune_keeps_what_was_excluded_and_case_variants(way):
    way.fill_source({"Readme.md": b"1", "Docs/Été.md": b"2"})
    kept = dict.fromkeys(["README.MD", "docs/éTÉ.md", "cache/deep/a.md", "not included.txt"], b"x")
    way.fill_target(kept | {"gone.md": b"x"})
    way.run(*PRUNE, "--include", "*.[mM][dD]", "--exclude", "cache")
    assert way.target() == way.source() | kept


def test_prune_keeps_what_was_skipped_and_all_below_it(blobs, local):
    plant(local, {"a": b"1"})
    (local / "link").symlink_to("/nowhere")
    (local / "Folder link").symlink_to(local)
    os.mkfifo(local / "pipe")
    (local / os.fsdecode(b"caf\xe9")).write_bytes(b"")
    kept = dict.fromkeys(["link", "folder link/deep/b", "pipe", "café", "caf\ufffd/c"], b"x")
    upload(blobs, kept | {"linked": b"gone"})
    assert counts(blobs.put("p", local, *PRUNE)) == {"transferred": 1, "skipped": 4, "pruned": 1}
    assert stored(blobs) == kept | {"a": b"1"}


def test_prune_leaves_local_links_and_what_they_lead_to(blobs, local, tmp_path):
    upload(blobs, {"a": b"1"})
    plant(tmp_path / "outside", {"precious": b"x"})
    local.mkdir()
    (local / "link").symlink_to("../outside")
    blobs.get("p", local, *PRUNE)
    assert (local / "link/precious").read_bytes() == b"x"


def test_prune_spares_objects_written_after_the_listing(store, local):
    plant(local, {"a": b"1"})
    upload(store, {"changed": b"old", "gone": b"x", "back": b"x"})

    def meanwhile(_):
        upload(store, {"changed": b"new", "added": b"new"})
        plant(local, {"back": b"x"})

    store.intercept(once(is_publish, meanwhile))
    result = store.put("p", local, *PRUNE)
    assert stored(store) == {"a": b"1", "changed": b"new", "added": b"new", "back": b"x"}
    assert '"changed" changed after it was listed' in result.stderr


def test_prune_spares_files_written_after_the_walk(blobs, local):
    upload(blobs, {"a": b"1"})
    plant(local, {"changed": b"old", "gone": b"x"})
    newer = {"changed": b"new", "added": b"new"}
    blobs.intercept(
        once(lambda request: request.path.endswith("/a"), lambda _: plant(local, newer, TIME + 1))
    )
    blobs.get("p", local, *PRUNE)
    assert on_disk(local) == {"a": b"1"} | newer


def test_a_dry_run_prints_the_plan_and_changes_nothing(way, request):
    before = {"same": b"1", "changed": b"2", "gone": b"4444"}
    way.fill_source({"same": b"1", "changed": b"22", "d/new": b"333"})
    way.fill_target(before)
    result = way.run(*PRUNE, "--dry-run")
    verb = request.node.callspec.params["way"]
    plan = sorted((line["name"], line["action"], line["size"]) for line in result.lines)
    assert plan == [("changed", verb, 2), ("d/new", verb, 3), ("gone", "delete", 4)]
    assert result.summary["dry_run"] and way.target() == before
    assert "would delete gone" in way.run(*PRUNE, "--dry-run", stdout=PTY).text
    assert counts(way.run("-r", "--dry-run", how="fails")) == {"transferred": 1, "failed": 2}
    assert counts(way.run(*PRUNE)) == counts(result)


def test_a_dry_run_creates_no_directory(blobs, local):
    upload(blobs, {"d/a": b"1"})
    assert len(blobs.get("p", local, "-r", "--dry-run").lines) == 1
    assert not local.exists()


def test_a_sync_clears_what_a_killed_get_left(blobs, local):
    tree = {"small": b"whole", "large": noise(MIB)}
    upload(blobs, tree)
    blobs.get("p", local, "-r", "--include", "large")
    plant(local, {".small.azconn-new": b"wh", ".large.azconn-lock": b"", ".large.azconn-resume": b""})
    blobs.get("p", local, "--sync")
    assert on_disk(local) == tree
