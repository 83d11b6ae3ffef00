"""Records what a release stores, for later builds to open. Run it once for each release:

AZCONN_BIN=RELEASED_BINARY PYTHONPATH=tests .venv/bin/python tests/e2e/released/record.py VERSION

First put profiles.toml, key.txt and job.jsonl in the folder VERSION, written as its manual describes.
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from stored import ARCHIVES, CONTAINER, CONTENT, FOLDERS, OBJECT, TORN

from harness import STALL, Azconn, Interceptor, start_azurite, unique_name, wait_until

FIRST_RANGE = 256 << 10


def drain(server, cli, texts, *args):
    queue = server.queues.create_queue(unique_name("q"))
    for text in texts:
        queue.send_message(text)
    cli.run("queue", "drain", queue.queue_name, *args)


def record_archives(server, cli):
    for name, sample in ARCHIVES.items():
        archive = cli.cwd / "archives" / name
        drain(server, cli, sample.texts[:-1], "--out", archive, *sample.flags)
        last_record = archive.stat().st_size
        drain(server, cli, sample.texts[-1:], "--out", archive, *sample.flags)
        if name in TORN:
            whole = archive.read_bytes()
            (cli.cwd / "torn" / name).write_bytes(whole[: (last_record + len(whole)) // 2])


def record_download(server, cli):
    def serve_two_ranges(request):
        start = int(request.headers["x-ms-range"].removeprefix("bytes=").partition("-")[0])
        if start == 0:
            time.sleep(3)  # On a slow link the later ranges are small, which keeps the sample small.
        return None if start <= FIRST_RANGE else STALL

    server.blobs.create_container(CONTAINER).upload_blob(OBJECT, CONTENT)
    log = cli.cwd / "download/.day.txt.azconn-resume"
    with Interceptor(server, serve_two_ranges) as proxy:
        process = cli.on(proxy).start("blob", "get", f"{CONTAINER}/{OBJECT}", "download/day.txt")
        wait_until(lambda: log.exists() and log.read_text().count("\n") == 3)
        process.kill()


def record_answers(cli):
    with tempfile.TemporaryDirectory() as scratch:
        job = cli.cwd / "job.jsonl"
        replace(cli, cwd=Path(scratch)).run("run", job, "--dir", ".", stdout=cli.cwd / "answers.jsonl")


def main(version):
    release = Path(__file__).resolve().parent / version
    for name in ("archives", "torn", "folders", "download"):
        (release / name).mkdir(parents=True)
    with start_azurite() as server, tempfile.TemporaryDirectory() as home:
        cli = Azconn.isolated(release).on(server).with_env(HOME=home)
        record_archives(server, cli)
        for name, sample in FOLDERS.items():
            drain(server, cli, sample.texts, "--to-dir", f"folders/{name}", *sample.flags)
        record_download(server, cli)
        record_answers(cli)


if __name__ == "__main__":
    main(sys.argv[1])
