"""Names that must not be trusted, and local things that are not files."""

import os
from xml.sax.saxutils import escape

import pytest
from trees import counts, on_disk, plant, stored, upload


def also_listing(names):
    """A handler that adds objects to a listing. An SDK would tidy these names before it stored them."""

    def handler(request):
        if request.query.get("comp") != "list":
            return None
        reply = request.forward()
        properties = "<Properties><Etag>0x1</Etag><Content-Length>1</Content-Length></Properties>"
        blobs = "".join(f"<Blob><Name>p/{escape(name)}</Name>{properties}</Blob>" for name in names)
        reply.body = reply.body.replace(b"<Blobs>", b"<Blobs>" + blobs.encode())
        return reply

    return handler


def test_no_name_leads_out_of_the_directory(blobs, tmp_path):
    local = tmp_path / "above/local"
    names = [
        "../out",
        "a/../../out",
        f"{tmp_path}/out",
        "..\\out",
        "C:/out",
        "C:\\out",
        "a//b",
        "./a",
        "a/",
        "..",
    ]
    upload(blobs, {"good": b"x"})
    proxy = blobs.intercept(also_listing(names))
    result = blobs.get("p", local, "-r", how="fails")
    assert counts(result) == {"transferred": 1, "failed": len(names)}
    assert on_disk(tmp_path) == {"above/local/good": b"x"}
    assert not [request for request in proxy.requests if "out" in request.path]


def test_an_object_cannot_pose_as_an_unfinished_download(blobs, local):
    upload(blobs, {".a.azconn-part": b"forged", "a": b"x"})
    assert counts(blobs.get("p", local, "-r", how="fails")) == {"transferred": 1, "failed": 1}
    assert on_disk(local) == {"a": b"x"}


@pytest.mark.parametrize("target", ["../outside", "inside"])
def test_nothing_is_written_through_a_symbolic_link(blobs, local, tmp_path, target):
    plant(local, {})
    plant(local / target, {"file": b"mine"})
    (local / "folder").symlink_to(target)
    (local / "file").symlink_to(f"{target}/file")
    upload(blobs, dict.fromkeys(["folder/file", "folder/new/deep", "file", "good"], b"theirs"))
    result = blobs.get("p", local, "--sync", how="fails")
    assert (counts(result), result.stderr.count("symbolic link")) == ({"transferred": 1, "failed": 3}, 3)
    assert on_disk(local / target) == {"file": b"mine"} and (local / "file").is_symlink()


def test_a_link_made_after_the_listing_is_not_followed(blobs, local):
    plant(local, {"elsewhere/file": b"mine"})
    upload(blobs, {"a": b"1", "z/file": b"theirs"})

    def make_link(request):
        if request.path.endswith("/a") and not (local / "z").exists():
            (local / "z").symlink_to("elsewhere")

    blobs.intercept(make_link)
    blobs.get("p", local, "--sync", "--concurrency", 1, how="fails")
    assert on_disk(local) == {"a": b"1", "elsewhere/file": b"mine"}


def test_the_directory_itself_may_be_a_link(blobs, local, tmp_path):
    plant(tmp_path / "real", {"a": b"1"})
    local.symlink_to("real")
    upload(blobs, {"b": b"2"})
    blobs.put("p", local, "--sync")
    blobs.get("p", local, "--sync")
    assert stored(blobs) == on_disk(tmp_path / "real") == {"a": b"1", "b": b"2"}


def test_two_objects_that_would_be_one_file_both_fail(blobs, local):
    upload(blobs, dict.fromkeys(["a", "a-between", "a/b/c", "Case", "case"], b"x"))
    result = blobs.get("p", local, "-r", how="fails")
    assert 'p/a"' in result.stderr and 'p/a/b/c"' in result.stderr
    (local / "probe").touch()
    apart = [] if (local / "PROBE").exists() else ["Case", "case"]
    assert sorted(on_disk(local)) == sorted(["a-between", "probe", *apart])


def test_markers_of_folders_are_not_files(blobs, local):
    upload(blobs, {"hadoop": b""}, metadata={"hdi_isfolder": "true"})
    upload(blobs, {"hadoop/a": b"1"})
    blobs.client("p/portal/").upload_blob(b"")
    assert counts(blobs.get("p", local, "-r")) == {"transferred": 1}
    assert counts(blobs.put("p", local, "--sync", "--prune")) == {"unchanged": 1}


def test_links_devices_and_names_that_are_not_unicode_are_skipped_and_reported(store, local, tmp_path):
    plant(local, {"d/file": b"x"})
    (tmp_path / "secret").write_bytes(b"secret")
    (local / "d/loop").symlink_to("..")
    (local / "itself").symlink_to("itself")
    (local / "out").symlink_to("../secret")
    os.mkfifo(local / "pipe")
    plant(local, {os.fsdecode(b"d/\xff"): b"", os.fsdecode(b"\xfe/below"): b""})
    result = store.put("p", local, "-r")
    assert (stored(store), counts(result)) == ({"d/file": b"x"}, {"transferred": 1, "skipped": 6})
    assert all(word in result.stderr for word in ("d/loop", "itself", "/out", "/pipe", "not Unicode"))


def test_a_folder_that_cannot_be_read_fails_and_stops_the_prune(blobs, local):
    plant(local, {"a": b"1", "locked/b": b"2"})
    upload(blobs, {"locked/b": b"2", "extra": b"x"})
    (local / "locked").chmod(0)
    if os.geteuid() == 0:
        blobs.cli = blobs.cli.under("setpriv", "--bounding-set=-dac_override,-dac_read_search")
    result = blobs.put("p", local, "--sync", "--prune", how="fails")
    (local / "locked").chmod(0o700)
    assert "locked" in result.stderr and "permission denied" in result.stderr
    assert sorted(stored(blobs)) == ["a", "extra", "locked/b"]
