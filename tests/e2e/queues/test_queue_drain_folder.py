"""Draining to a folder."""

import pytest

from harness import Response


def contents(folder):
    return {path.name: path.read_bytes().decode() for path in folder.iterdir()}


def test_each_message_has_its_file_before_it_is_deleted(orders, tmp_path):
    sent = ["a", "", " two\r\nlines ", "😀"]
    expected = {f"{id}.txt": text for id, text in zip(orders.put(*sent), sent, strict=True)}

    def check(request):
        if request.method == "DELETE":
            assert (tmp_path / "new/in" / f"{request.path.rpartition('/')[2]}.txt").exists()

    orders.through(check).run("drain", "--to-dir", "new/in")
    assert (contents(tmp_path / "new/in"), orders.count()) == (expected, 0)


@pytest.fixture
def clash(orders, tmp_path):
    """The id of a message "new", whose file exists and holds "old"."""
    [id] = orders.put("new")
    (tmp_path / "in").mkdir()
    (tmp_path / f"in/{id}.txt").write_text("old")
    return id


@pytest.mark.parametrize("args", [(), ("--if-exists", "do-not-save")])
def test_a_clash_is_an_error_that_leaves_the_message(orders, tmp_path, clash, args):
    [other] = orders.put("other")
    error = orders.fails("drain", "--to-dir", "in", *args).stderr
    assert clash in error and "--if-exists" in error
    assert contents(tmp_path / "in") == {f"{clash}.txt": "old", f"{other}.txt": "other"}
    assert orders.visible() == ["new"]


@pytest.mark.parametrize(
    ("policy", "files"), [("unique", {".txt": "old", "-1.txt": "new"}), ("overwrite", {".txt": "new"})]
)
def test_unique_and_overwrite(orders, tmp_path, clash, policy, files):
    orders.run("drain", "--to-dir", "in", "--if-exists", policy)
    assert contents(tmp_path / "in") == {clash + end: text for end, text in files.items()}
    assert orders.count() == 0


@pytest.mark.parametrize("policy", ["do-not-save", "unique"])
def test_a_rerun_after_a_crash_completes_without_copies_or_litter(strict, tmp_path, policy):
    sent = strict.fill(100)
    doomed = strict.through(lambda request: process.popen.kill() if request.method == "DELETE" else None)
    process = doomed.start("drain", "--to-dir", "in")
    assert process.wait().status == -9
    doomed.proxy.close()
    strict.skip(60)
    strict.run("drain", "--to-dir", "in", "--if-exists", policy)
    assert sorted(contents(tmp_path / "in").values()) == sent


@pytest.mark.parametrize("odd", ["../escaped", "a/b", "..\\up", ".hidden", "x" * 400])
def test_a_message_id_never_steers_the_path(orders, tmp_path, odd):
    [id] = orders.put("body")

    def rename(request):
        if request.method == "DELETE":
            orders.sdk.clear_messages()
            return Response(204)
        response = request.forward()
        response.body = response.body.replace(id.encode(), odd.encode())
        return response

    orders.through(rename).run("drain", "--to-dir", "in")
    [file] = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert (file.parent, file.read_text()) == (tmp_path / "in", "body")


def test_a_full_disk_leaves_no_partial_file(orders, tmp_path):
    [small, _] = orders.put("small", "x" * 60_000)
    result = orders.under("prlimit", "--fsize=50000").fails("drain", "--to-dir", "in")
    assert result.summary["stop_reason"] == "failed"
    assert (contents(tmp_path / "in"), orders.visible()) == ({f"{small}.txt": "small"}, ["x" * 60_000])
