"""The work that gets killed. Each class sets up one round, and says what must hold.

check_interrupted()   after any run, however it ended
is_unfinished()       whether there is work left
complete(run)         reruns the command, and checks that nothing is lost or left over
"""

import json
import os
import time
from contextlib import suppress

from azure.core.exceptions import ResourceNotFoundError

from harness import json_lines, unique_name, wait_until

MESSAGES = 60
MIB = 1 << 20


class QueueWork:
    fault_rate = 0.08

    def __init__(self, server, directory, rng):
        self.server, self.directory = server, directory
        self.source = server.queues.create_queue(unique_name("q"))
        self.bodies = {
            f"{n} <&> é {rng.randbytes(rng.choice([4, 200, 4000])).hex()}" for n in range(MESSAGES)
        }
        for body in self.bodies:
            self.source.send_message(body)
        self.command = ["queue", *self.arguments(self.source.queue_name), "--visibility", 2, "--batch", 8]

    def remaining(self):
        return self.source.get_queue_properties().approximate_message_count

    def is_unfinished(self):
        return self.remaining() > 0

    def check_interrupted(self):
        # Counted first: a delete that is still on its way can then only make the check safer.
        remaining = self.remaining()
        assert len(self.bodies - set(self.delivered())) <= remaining

    def complete(self, run):
        def is_emptied():
            result = run()
            assert result.status == 0, result.stderr
            # What a killed run held stays hidden until its lease ends.
            time.sleep(0.4 if self.remaining() else 0)
            return self.remaining() == 0

        wait_until(is_emptied)
        delivered = self.delivered()
        assert set(delivered) == self.bodies
        self.check_tidy()
        self.source.delete_queue()
        return {"messages": len(self.bodies), "duplicates": len(delivered) - len(self.bodies)}


class DrainToFile(QueueWork):
    def arguments(self, queue):
        self.archive = self.directory / "archive.jsonl"
        return ["drain", queue, "--out", self.archive]

    def delivered(self):
        whole_lines = self.archive.read_bytes().split(b"\n")[:-1] if self.archive.exists() else []
        return [json.loads(line)["text"] for line in whole_lines]

    def check_tidy(self):
        assert os.listdir(self.directory) == [self.archive.name]
        assert len(json_lines(self.archive)) == len(self.delivered())


class DrainToFolder(QueueWork):
    def arguments(self, queue):
        return ["drain", queue, "--to-dir", self.directory]

    def delivered(self):
        bodies = [path.read_text("utf-8") for path in self.directory.glob("*.txt")]
        assert set(bodies) <= self.bodies, "a file under its final name is not a whole message"
        return bodies

    def check_tidy(self):
        assert len(os.listdir(self.directory)) == len(self.bodies)


class Move(QueueWork):
    def arguments(self, queue):
        self.target, self.arrived = self.server.queues.create_queue(unique_name("q")), []
        return ["move", queue, self.target.queue_name]

    def delivered(self):
        messages = self.target.receive_messages(messages_per_page=32, visibility_timeout=3600)
        self.arrived += [message.content for message in messages]
        return self.arrived

    def check_tidy(self):
        assert not list(self.server.queues.list_queues(f"{self.source.queue_name}-poison"))
        self.target.delete_queue()


class ObjectWork:
    fault_rate = 0.3

    def __init__(self, server, directory, rng):
        self.container = server.blobs.create_container(unique_name("c"))
        self.blob = self.container.get_blob_client("data")
        self.address = f"{self.container.container_name}/data"
        self.file = directory / "data"
        self.new = rng.randbytes(rng.randrange(9 * MIB, 14 * MIB))
        self.old = rng.choice([None, b"the old content"])
        self.command = ["blob", *self.prepare(), *(["--overwrite"] if self.old else [])]

    def stored(self):
        return self.blob.download_blob().readall() if self.blob.exists() else None

    def local(self):
        return self.file.read_bytes() if self.file.exists() else None

    def is_unfinished(self):
        return self.copy() != self.new

    def check_interrupted(self):
        is_whole = self.copy() in (self.old, self.new)
        assert is_whole, "the copy is neither wholly old nor wholly new"

    def complete(self, run):
        result = run()
        # After a run that got past its last step, the rerun has nothing to do, and says why.
        assert result.status == 0 or self.was_already_done(result.stderr), result.stderr
        is_new = self.copy() == self.new
        assert is_new
        assert os.listdir(self.file.parent) == [self.file.name]
        self.check_service()
        self.container.delete_container()
        return {"objects": 1}

    def was_already_done(self, message):
        return not self.old and "already exists" in message

    def check_service(self):
        assert list(self.container.list_blob_names()) == ["data"]


class Upload(ObjectWork):
    copy = ObjectWork.stored

    def prepare(self):
        self.file.write_bytes(self.new)
        if self.old:
            self.blob.upload_blob(self.old)
        return ["put", self.address, self.file]

    def check_service(self):
        super().check_service()
        assert self.blob.get_block_list("uncommitted")[1] == []


class Download(ObjectWork):
    copy = ObjectWork.local

    def prepare(self):
        self.blob.upload_blob(self.new)
        if self.old:
            self.file.write_bytes(self.old)
        return ["get", self.address, self.file]


class DownloadAndDelete(Download):
    def prepare(self):
        return [*super().prepare(), "--delete"]

    def is_unfinished(self):
        return self.blob.exists()

    def check_interrupted(self):
        super().check_interrupted()
        is_somewhere = self.blob.exists() or self.local() == self.new
        assert is_somewhere, "the object was deleted without a copy"

    def was_already_done(self, message):
        return "BlobNotFound" in message or super().was_already_done(message)

    def check_service(self):
        assert list(self.container.list_blob_names()) == []


class SyncWork:
    """Of the source's files, the target has some already, some in an old version and some not at all."""

    fault_rate = 0.1

    def __init__(self, server, directory, rng):
        self.container, self.directory = server.blobs.create_container(unique_name("c")), directory
        sizes = [0, 2 * MIB, *(rng.randrange(1, 5000) for _ in range(22))]
        self.source = {f"d{n % 3}/{n}": rng.randbytes(size) for n, size in enumerate(sizes)}
        older = {name: rng.choice([data, data + b"old", None]) for name, data in self.source.items()}
        self.surplus = {f"d{n % 5}/surplus {n}": b"surplus" for n in range(8)}
        self.before = {name: data for name, data in older.items() if data is not None} | self.surplus
        self.prepare()
        address = f"{self.container.container_name}/tree"
        self.command = ["blob", self.verb, address, directory, "--sync", "--prune", "--concurrency", 4]

    def write_objects(self, tree):
        for name, data in tree.items():
            self.container.upload_blob(f"tree/{name}", data, metadata={"mtime": "1970-01-02T00:00:00Z"})

    def write_files(self, tree):
        for name, data in tree.items():
            path = self.directory / name
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(data)
            os.utime(path, (86400, 86400))

    def objects(self):
        found = {}
        for name in self.container.list_blob_names():
            # A delete may still be on its way.
            with suppress(ResourceNotFoundError):
                found[name.removeprefix("tree/")] = self.container.download_blob(name).readall()
        return found

    def files(self):
        paths = [path for path in self.directory.rglob("*") if path.is_file()]
        return {str(path.relative_to(self.directory)): path.read_bytes() for path in paths}

    def is_unfinished(self):
        return self.target() != self.source

    def check_interrupted(self):
        target = self.target()
        torn = [
            name for name, new in self.source.items() if target.get(name) not in (new, self.before.get(name))
        ]
        assert not torn, "files that the source has are lost, or neither wholly old nor wholly new"
        if not self.surplus.keys() <= target.keys():
            assert self.source.items() <= target.items(), "the prune began before every file had arrived"

    def complete(self, run):
        result = run()
        assert result.status == 0, result.stderr
        are_equal = self.objects() == self.files() == self.source
        assert are_equal
        self.container.delete_container()
        return {"files": len(self.source)}


class SyncUp(SyncWork):
    verb, target = "put", SyncWork.objects

    def prepare(self):
        self.write_files(self.source)
        self.write_objects(self.before)


class SyncDown(SyncWork):
    verb, target = "get", SyncWork.files

    def prepare(self):
        self.write_objects(self.source)
        self.write_files(self.before)


WORKLOADS = [DrainToFile, DrainToFolder, Move, Upload, Download, DownloadAndDelete, SyncUp, SyncDown]
