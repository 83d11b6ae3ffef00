"""Every build opens what each release stored. The folders beside this file are never edited."""

import csv
import io
import json
import re
import shutil
from base64 import b64decode
from pathlib import Path

import pytest
from stored import ARCHIVES, CONTAINER, CONTENT, FOLDERS, OBJECT, TORN

from harness import json_lines

RELEASES = sorted(path for path in Path(__file__).parent.glob("*.*.*") if path.is_dir())
# These differ from one run to the next.
VOLATILE = {
    "id",
    "pop_receipt",
    "insertion_time",
    "expiration_time",
    "next_visible_time",
    "etag",
    "last_modified",
    "seconds",
    "endpoint",
}


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def drain(azconn, azurite, queue):
    """Sends messages, and drains them with these arguments."""

    def drain(texts, *args):
        for text in texts:
            azurite.queue(queue).send_message(text)
        result = azconn.on(azurite).run("queue", "drain", queue, *args)
        assert result.summary["deleted"] == len(texts)
        return result

    return drain


def records(data):
    """Without the values that vary. JSON records may gain the field `encoding`, and a CSV no column."""
    if data.startswith(b"{"):
        found = [{name: row[name] for name in row if name != "encoding"} for row in json_lines(data)]
    else:
        found = csv.DictReader(io.StringIO(data.decode(), newline=""), strict=True)
    return [[(name, None if name in VOLATILE else value) for name, value in row.items()] for row in found]


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("name", ARCHIVES)
def test_an_archive_is_continued_in_its_own_form(release, drain, tmp_path, name):
    sample, old = ARCHIVES[name], (release / "archives" / name).read_bytes()
    (tmp_path / name).write_bytes(old)
    result = drain(sample.texts, "--out", name, *sample.flags)
    new = (tmp_path / name).read_bytes()
    assert new.startswith(old) and len(records(old)) == len(sample.texts)
    assert records(new) == records(old) * 2
    assert "warning" not in result.stderr and names(tmp_path) == [name]


@pytest.mark.parametrize("name", TORN)
def test_a_torn_archive_is_completed(release, drain, tmp_path, name):
    sample, old = ARCHIVES[name], (release / "torn" / name).read_bytes()
    (tmp_path / name).write_bytes(old)
    result = drain(sample.texts[-1:], "--out", name, *sample.flags)
    new = (tmp_path / name).read_bytes()
    assert records(new) == records((release / "archives" / name).read_bytes())
    [side] = tmp_path.glob(f"{name}.cut-*")
    offset = int(side.name.rpartition("-")[2])
    assert new[:offset] + side.read_bytes() == old and side.name in result.stderr


@pytest.mark.parametrize("name", FOLDERS)
def test_messages_that_a_folder_holds_count_as_saved(
    release, azconn, azurite, queue, intercept, tmp_path, name
):
    """As when a drain died before its deletes, and the messages come again."""
    sample = FOLDERS[name]
    folder = shutil.copytree(release / "folders" / name, tmp_path / name)
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    saved_as = {body: Path(file).stem for file, body in before.items() if not file.endswith(".wire")}
    old_ids = {}
    for text in sample.texts:
        body = b64decode(text + "==") if sample.flags else text.encode()
        old_ids[azurite.queue(queue).send_message(text).id] = saved_as[body]

    def give_the_old_ids(request):
        for new, old in old_ids.items():
            request.target = request.target.replace(old, new)
        response = request.forward()
        for new, old in old_ids.items():
            response.body = response.body.replace(new.encode(), old.encode())
        return response

    cli = with_sas(azconn, intercept(azurite, give_the_old_ids))
    assert cli.run("queue", "drain", queue, "--to-dir", name, *sample.flags).summary["remaining"] == 0
    after = {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".encoding"}
    assert after == before


def with_sas(azconn, proxy):
    """A key's signature would not survive the proxy's edits."""
    settings = proxy.connection_string_with(f"SharedAccessSignature={proxy.sas()}")
    return azconn.with_env(AZURE_STORAGE_CONNECTION_STRING=settings)


@pytest.mark.parametrize("profile", ["string", "key", "shared access"])
def test_a_profile_connects(release, azconn, azurite, queue, tmp_path, profile):
    (tmp_path / "sas.txt").write_text(f"?{azurite.sas()}\n")
    if not azurite.container("stored-box").exists():
        azurite.blobs.create_container("stored-box")
    cli = azconn.with_env(
        AZCONN_CONFIG=release / "profiles.toml",
        STORED_CONNECTION_STRING=azurite.connection_string,
        STORED_BLOB=azurite.endpoints["blob"],
        STORED_QUEUE=azurite.endpoints["queue"],
    )
    cli.run("queue", "put", queue, "hello", "--profile", profile)
    assert [message.content for message in azurite.queue(queue).peek_messages(32)] == ["hello"]


def assert_has_all_of(new, old, where):
    """An answer may gain fields, and may lose or change none."""
    if isinstance(old, dict):
        for name, value in old.items():
            assert name in new, f"{where}: {name} is gone"
            if name not in VOLATILE:
                assert_has_all_of(new[name], value, f"{where}: {name}")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for new_item, old_item in zip(new, old, strict=True):
            assert_has_all_of(new_item, old_item, where)
    else:
        assert new == old, where


def test_a_job_gives_the_same_answers(release, azconn, azurite, tmp_path):
    steps = [line for line in (release / "job.jsonl").read_text().splitlines() if line.startswith("{")]
    answers = azconn.on(azurite).run("run", release / "job.jsonl", "--dir", ".").lines
    for step, new, old in zip(steps, answers, json_lines(release / "answers.jsonl"), strict=True):
        assert_has_all_of(new, old, step)
    assert json.loads((tmp_path / "job-archive.jsonl").read_text())["text"] == "b"
    assert records((tmp_path / "job-archive.csv").read_bytes())[0][0] == ("text", "c")
    assert [path.read_text() for path in (tmp_path / "job-inbox").iterdir()] == ["d"]
    assert [message.content for message in azurite.queue("stored-done").peek_messages(32)] == ["e"]
    assert (tmp_path / "job-note.txt").read_text() == "hello again"
    assert list(azurite.container("stored-job-box").list_blob_names()) == []
    azurite.queues.delete_queue("stored-done")
    azurite.blobs.delete_container("stored-job-box")


def test_a_download_goes_on_where_it_was_killed(release, azconn, azurite, intercept, tmp_path):
    folder = shutil.copytree(release / "download", tmp_path / "download")
    header, *_, logged = (folder / ".day.txt.azconn-resume").read_text().splitlines()
    old_etag, on_disk = header.split()[2], int(logged.split()[1])
    container = azurite.blobs.create_container(CONTAINER)
    etag = container.upload_blob(OBJECT, CONTENT).get_blob_properties().etag
    fetched = []

    def give_the_old_etag(request):
        request.headers = {name: value.replace(old_etag, etag) for name, value in request.headers.items()}
        response = request.forward()
        response.headers["etag"] = old_etag
        fetched.extend(re.findall(r"(\d+)-(\d+)", response.headers.get("content-range", "")))
        return response

    cli = with_sas(azconn, intercept(azurite, give_the_old_etag))
    cli.run("blob", "get", f"{CONTAINER}/{OBJECT}", "download/day.txt")
    container.delete_container()
    assert (folder / "day.txt").read_bytes() == CONTENT and names(folder) == ["day.txt"]
    # Every get begins by reading the object's start, which tells its size and ETag.
    assert min(int(start) for start, _ in fetched[1:]) == on_disk > int(fetched[0][1]) + 1


@pytest.mark.parametrize(
    ("path", "sample"),
    [pytest.param(f"archives/{name}", sample, id=name) for name, sample in ARCHIVES.items()]
    + [pytest.param(f"folders/{name}", sample, id=f"folder {name}") for name, sample in FOLDERS.items()],
)
def test_an_archive_is_restored_with_its_stored_texts(azconn, azurite, queue, release, path, sample):
    flags = re.findall(r"--base64|--charset \S+", " ".join(sample.flags))
    azconn.on(azurite).run("queue", "restore", queue, release / path, *" ".join(flags).split())
    restored = [message.content or "" for message in azurite.queue(queue).peek_messages(32)]
    assert sorted(restored) == sorted(sample.texts)
