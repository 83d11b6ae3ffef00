"""What the Azure CLI and rclone write can be listed, read and deleted, by the names and URLs they print."""

import gzip
import json
import random
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest

from harness import json_lines

EXPIRY = f"{datetime.now(UTC) + timedelta(days=1):%Y-%m-%dT%H:%MZ}"
FILES = {
    "plain.txt": b"plain",
    "empty": b"",
    "year=2024/a b+c&d.csv": b"a,b\n",
    "100% #1?.txt": b"punctuation",
    "already%20escaped": b"percent",
    "日本語/é😀.json": b"{}",
    "ends in a dot.": b"dot",
    "it's <quoted>'": b"quotes",
    "blocks.bin": random.Random(1).randbytes(9 << 20),
}


@pytest.fixture
def folder(tmp_path):
    for name, content in FILES.items():
        path = tmp_path / "source" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return tmp_path / "source"


@pytest.fixture
def cli(azconn, azurite):
    return azconn.on(azurite)


def listed(cli, where):
    return sorted(entry["name"] for entry in cli.run("blob", "list", where, "--format", "jsonl").lines)


def content(cli, where):
    return cli.run("blob", "get", where, "-").stdout


def test_blobs_of_az_by_name(az, cli, container, folder):
    az("blob", "upload-batch", "--destination", container, "--source", folder)
    names = sorted(blob["name"] for blob in az("blob", "list", "--container-name", container))
    assert listed(cli, container) == names == sorted(FILES)
    for name in names:
        assert content(cli, f"{container}/{name}") == FILES[name]
        cli.run("blob", "delete", f"{container}/{name}")
    assert az("blob", "list", "--container-name", container) == []


def test_blobs_of_az_by_the_urls_that_its_upload_prints(az, cli, container, folder):
    urls = [
        blob["Blob"] for blob in az("blob", "upload-batch", "--destination", container, "--source", folder)
    ]
    assert sorted(content(cli, url) for url in urls) == sorted(FILES.values())
    for url in urls:
        cli.run("blob", "delete", url)
    assert az("blob", "list", "--container-name", container) == []


@pytest.mark.parametrize(
    "name", ["year=2024/a b+c&d.csv", "100% #1?.txt", "already%20escaped", "日本語/é😀.json"]
)
def test_a_blob_of_az_by_its_url_and_its_sas_url(az, azconn, cli, container, folder, name):
    blob = ("--container-name", container, "--name", name)
    az("blob", "upload", *blob, "--file", folder / name)
    assert content(cli, az("blob", "url", *blob, "--protocol", "http")) == FILES[name]

    url = az("blob", "generate-sas", *blob, "--permissions", "rd", "--expiry", EXPIRY, "--full-uri")
    azconn.with_env(AZURE_STORAGE_SAS_TOKEN=json.dumps(url)).run("check")
    assert content(azconn, url) == FILES[name]
    azconn.run("blob", "delete", url)
    assert listed(cli, container) == []


def test_every_kind_of_blob_that_az_writes(az, cli, container, tmp_path):
    data = bytes(range(256)) * 4
    (tmp_path / "data").write_bytes(data)
    (tmp_path / "packed").write_bytes(gzip.compress(data))
    kinds = {
        "append": ("data", "--type", "append"),
        "cool/": ("data", "--tier", "Cool", "--metadata", "Owner=me"),
        "gzip": ("packed", "--content-encoding", "gzip"),
        "page": ("data", "--type", "page"),
    }
    for name, (file, *flags) in kinds.items():
        az("blob", "upload", "--container-name", container, "--name", name, "--file", tmp_path / file, *flags)
    az("blob", "snapshot", "--container-name", container, "--name", "page")

    assert listed(cli, container) == list(kinds)
    for name, (file, *_) in kinds.items():
        assert content(cli, f"{container}/{name}") == (tmp_path / file).read_bytes()
        cli.run("blob", "delete", f"{container}/{name}", "--with-snapshots")
    assert az("blob", "list", "--container-name", container) == []


def test_messages_of_az_by_name_and_by_sas_url(az, azconn, azurite, cli, name, tmp_path):
    bodies = ["plain", '{"a": "<&>"}', " é😀\nsecond line ", b64encode(b"encoded").decode()]
    az("queue", "create", "--name", name)
    for body in bodies:
        az("message", "put", "--queue-name", name, "--content", body)
    sas = az("queue", "generate-sas", "--name", name, "--permissions", "rpu", "--expiry", EXPIRY)
    url = f"{azurite.endpoints['queue']}/{name}"

    assert name in cli.run("queue", "list").text.split()
    for where in (name, url):
        assert [message["text"] for message in cli.run("queue", "peek", where).lines] == bodies
    azconn.run("queue", "drain", f"{url}?{sas}", "--out", "saved.jsonl")
    assert sorted(message["text"] for message in json_lines(tmp_path / "saved.jsonl")) == sorted(bodies)
    assert az("message", "peek", "--queue-name", name) == []
    cli.run("queue", "delete", url, "--yes")
    assert az("queue", "exists", "--name", name) == {"exists": False}


@pytest.mark.parametrize("by", ["name", "url"])
def test_blobs_of_rclone(rclone, azurite, cli, container, folder, by):
    (folder / "nothing in here").mkdir()
    markers = ("--azureblob-directory-markers", "--create-empty-src-dirs")
    rclone("copy", folder, f"store:{container}", *markers)
    printed = json.loads(rclone("lsjson", "--recursive", "--files-only", f"store:{container}"))
    assert sorted(entry["Path"] for entry in printed) == sorted(FILES)

    # rclone prints no URLs for this backend. It stores a final dot as another character, and adds markers.
    def address(name):
        return (
            f"{container}/{name}"
            if by == "name"
            else f"{azurite.endpoints['blob']}/{container}/{quote(name)}"
        )

    names = listed(cli, address(""))
    assert len(names) >= len(FILES)
    assert sorted(filter(None, (content(cli, address(name)) for name in names))) == sorted(
        filter(None, FILES.values())
    )
    for name in azurite.container(container).list_blob_names():
        cli.run("blob", "delete", address(name))
    assert json.loads(rclone("lsjson", "--recursive", f"store:{container}")) == []


def test_rclone_and_az_read_what_azconn_writes(az, rclone, cli, container, folder, tmp_path):
    for name in FILES.keys() - {"ends in a dot."}:
        cli.run("blob", "put", f"{container}/{name}", folder / name)
    rclone("check", "--download", "--one-way", f"store:{container}", folder)
    (tmp_path / "copy").mkdir()
    az("blob", "download-batch", "--source", container, "--destination", tmp_path / "copy")
    copies = {
        str(path.relative_to(tmp_path / "copy")): path
        for path in tmp_path.glob("copy/**/*")
        if path.is_file()
    }
    assert {name: path.read_bytes() for name, path in copies.items()} == {
        name: data for name, data in FILES.items() if name != "ends in a dot."
    }
