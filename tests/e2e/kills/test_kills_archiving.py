"""Awkward messages go to gzipped blobs through SIGKILLs and faults, and are restored exactly.

AZCONN_KILLS=200 makes it 5,000 messages and 40 kills.
"""

import gzip
import json
import os
import random
import shutil
import signal
import subprocess
import threading
from base64 import b64encode
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from faulty_link import FaultyLink

from harness import RESET, json_lines, unique_name, wait_until

SCALE = int(os.environ.get("AZCONN_KILLS", "20"))
SEED = os.environ.get("AZCONN_KILL_SEED", "1")
MESSAGES, KILLS = 25 * SCALE, max(4, SCALE // 5)
# Small enough that the kills are over before the queue is empty.
MESSAGES_PER_RUN = MESSAGES // (KILLS + 1)

PIECES = [
    *(
        "",
        " ",
        "\t",
        "\n",
        "\r\n",
        "\r",
        "\u2028",
        "\u0085",
        "\ufeff",
        "é",
        "😀",
        "\\",
        "\\u0000",
        "007",
        "1e3",
    ),
    *('"', "'", ",", "=1+1", "<a>&amp;]]>", "null", '{"id":"1","text":"x"}', "azconn: ", "aGk", "aGk="),
]


def awkward(rng):
    """Short ones repeat, and each of those must come back as often as it was sent."""
    text = "".join(rng.choices(PIECES, k=rng.choice([1, 2, 8, 200])))
    kind = rng.random()
    if kind < 0.002:
        return '"\\' * 32_768
    return b64encode(rng.randbytes(len(text))).decode() if kind < 0.1 else text


class Killer:
    """A handler that kills a drain at one step of its work, just before or after the server acts."""

    STEPS = (("blob", "PUT"), ("queue", "DELETE"), ("queue", "GET"))

    def __init__(self, link):
        self.link, self.process, self._lock = link, None, threading.Lock()

    def aim(self, process, number, rng):
        self.step, self.is_after = self.STEPS[number % 3], number % 2 == 1
        self.spared = rng.randrange({"PUT": 1, "GET": 3, "DELETE": MESSAGES_PER_RUN // 2}[self.step[1]])
        self.process = process

    def __call__(self, request):
        victim = None
        with self._lock:
            if self.process and (request.service, request.method) == self.step:
                self.spared -= 1
                if self.spared < 0:
                    victim, self.process = self.process, None
        if not victim:
            return self.link(request)
        if self.is_after:
            request.forward()
        victim.popen.kill()
        return RESET


def read_archive(container):
    """Each message's text by its id, as ordinary tools read them, and the number of records."""
    records = []
    for name in container.list_blob_names():
        content = container.download_blob(name).readall()
        if shutil.which("jq"):
            pipeline = ["bash", "-o", "pipefail", "-c", "zcat | jq -c ."]
            lines = subprocess.run(pipeline, input=content, stdout=subprocess.PIPE, check=True).stdout
        else:
            lines = gzip.decompress(content)
        records += json_lines(lines)
    return {record["id"]: record["text"] for record in records}, len(records)


@pytest.mark.timeout(300 + 5 * SCALE)
def test_an_archive_made_through_kills_restores_every_text(azconn, azurite, container, intercept, capsys):
    rng = random.Random(SEED)
    source, target = (azurite.queues.create_queue(unique_name("q")) for _ in range(2))
    texts = [awkward(rng) for _ in range(MESSAGES)]
    with ThreadPoolExecutor(4) as pool:
        sent = {
            message.id: text
            for message, text in zip(pool.map(source.send_message, texts), texts, strict=True)
        }

    link = FaultyLink(rng.random())
    link.rate, killer = 0.05, Killer(link)
    cli = azconn.on(intercept(azurite, killer))
    drain = ("queue", "drain", source.queue_name, "--to-blobs", f"{container}/archive", "--gzip")
    options = ("--visibility", 8, "--timeout", 2, "--max", MESSAGES_PER_RUN)

    def remaining():
        return source.get_queue_properties().approximate_message_count

    kills = 0
    while kills < KILLS:
        assert remaining() > 0, f"the queue was empty after {kills} kills"
        process = cli.start(*drain, *options)
        killer.aim(process, kills, rng)
        result = process.wait()
        assert result.status in (-signal.SIGKILL, 0, 1) and "panicked" not in result.stderr, result.stderr
        kills += result.status == -signal.SIGKILL
    killer.process = None

    def is_emptied():
        # A lost reply can cost a lease, which is an error that loses nothing.
        assert cli.run(*drain, *options, check=False).status in (0, 1)
        return remaining() == 0

    wait_until(is_emptied, timeout=120 + 3 * SCALE)
    archived, records = read_archive(azurite.container(container))
    assert archived == sent

    azconn.on(azurite).run("queue", "restore", target.queue_name, "--from-blobs", f"{container}/archive")
    restored = target.receive_messages(messages_per_page=32, visibility_timeout=3600)
    assert Counter(message.content or "" for message in restored) == Counter(texts)
    for queue in (source, target):
        queue.delete_queue()
    figures = {"messages": MESSAGES, "duplicates": records - MESSAGES, "kills": kills, "faults": link.faults}
    with capsys.disabled():
        print(f"\nArchiveAndRestore, seed {SEED}:", json.dumps(figures))
