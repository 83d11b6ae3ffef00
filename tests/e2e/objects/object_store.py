"""A container on one of the two APIs, seen through azconn and through Microsoft's SDK.

store.put("a", "file"); store.get("a", "file", "--delete"); store.get("a", "file", how="fails")
store.write("a", b"x"); store.read("a"); store.names()          # the SDK's view
proxy = store.intercept(handler)                                # azconn goes through it from now on
store.job(step("put-object", name="a", text="x"))               # the answers of `azconn run`
"""

import json
import random
import re
from base64 import b64decode, b64encode

from harness import azure_error

MIB = 1 << 20
BLOCK = 4 * MIB


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def step(action, data=None, **fields):
    return {"action": action, **fields, **({} if data is None else {"base64": b64encode(data).decode()})}


def content(answer):
    return answer["text"].encode() if "text" in answer else b64decode(answer.get("base64", ""))


def problem(answer):
    return answer["error"]["kind"], answer["error"]["cause"]


def is_block(request):
    return request.query.get("comp") == "block" or request.query.get("action") == "append"


def is_publish(request):
    """The request that makes an object appear: Put Blob, Put Block List or a rename."""
    marks = {"x-ms-blob-type", "x-ms-rename-source"}
    return bool(marks & request.headers.keys()) or request.query.get("comp") == "blocklist"


def range_start(request):
    """None unless the request reads a range."""
    wanted = request.headers.get("x-ms-range")
    return int(wanted.removeprefix("bytes=").partition("-")[0]) if wanted else None


def once(matches, act):
    """A handler that gives the first matching request to `act`. `handler.hits` holds that request."""
    tickets = [True]

    def handler(request):
        if not matches(request):
            return None
        try:
            tickets.pop()
        except IndexError:
            return None
        handler.hits.append(request)
        return act(request)

    handler.hits = []
    return handler


class Store:
    def __init__(self, service, server, container, azconn, intercept):
        self.service, self.server, self.container = service, server, container
        self.cli, self.directory = azconn.on(server), azconn.cwd
        self._intercept = intercept

    def interceptor(self, handler):
        """One that azconn is not told of."""
        return self._intercept(self.server, handler)

    def intercept(self, handler=None):
        proxy = self.interceptor(handler)
        self.cli = self.cli.on(proxy)
        return proxy

    def use_sas(self, sas, through=None):
        settings = (through or self.server).connection_string_with(f"SharedAccessSignature={sas}")
        self.cli = self.cli.with_env(AZURE_STORAGE_CONNECTION_STRING=settings)

    def blob(self, verb, name, *args, how="run", **options):
        """`how` is the runner's method: run, fails or start."""
        address = f"{self.container}/{name}"
        return getattr(self.cli, how)("blob", verb, address, *args, "--service", self.service, **options)

    def put(self, *args, **options):
        return self.blob("put", *args, **options)

    def get(self, *args, **options):
        return self.blob("get", *args, **options)

    def start_job(self, *flags, **config):
        job = Job(self.cli.start("run", "--keep-going", *flags))
        assert job(step("connect", container=self.container, service=self.service, **config))["ok"]
        return job

    def job(self, *steps, flags=(), **config):
        job = self.start_job(*flags, **config)
        answers = [job(each) for each in steps]
        job.process.wait()
        return answers

    def file(self, name, data):
        path = self.directory / name
        path.write_bytes(data)
        return path

    def files(self):
        """The working directory, hidden files included."""
        return sorted(path.name for path in self.directory.iterdir())

    def logged_bytes(self, name):
        """How much of a download its resume log records, from the start and without a gap."""
        log = self.directory / f".{name}.azconn-resume"
        try:
            ranges = re.findall(r"^(\d+) (\d+) [0-9a-f]{16}\n", log.read_text(), re.M)
        except FileNotFoundError:
            return 0
        covered = 0
        for start, end in sorted((int(start), int(end)) for start, end in ranges):
            if start <= covered:
                covered = max(covered, end)
        return covered

    def client(self, name):
        if self.service == "adls":
            return self.server.filesystem(self.container).get_file_client(name)
        return self.server.container(self.container).get_blob_client(name)

    def write(self, name, data, **options):
        client = self.client(name)
        if self.service == "blob":
            client.upload_blob(data, overwrite=True, **options)
        elif data == b"":
            client.create_file(**options)
        else:
            client.upload_data(data, overwrite=True, **options)

    def download(self, name):
        client = self.client(name)
        return client.download_file() if self.service == "adls" else client.download_blob()

    def read(self, name):
        return self.download(name).readall()

    def properties(self, name):
        client = self.client(name)
        return client.get_file_properties() if self.service == "adls" else client.get_blob_properties()

    def names(self):
        """Temporary files too, but no directories."""
        if self.service == "blob":
            return sorted(self.server.container(self.container).list_blob_names())
        paths = self.server.filesystem(self.container).get_paths()
        return sorted(path.name for path in paths if not path.is_directory)


class DfsStore(Store):
    """Behind a firewall that lets no write through to the blob endpoint. Handlers see only dfs."""

    def intercept(self, handler=None):
        def firewall(request):
            return azure_error(403, "AuthorizationFailure") if request.method == "PUT" else None

        behind = self.interceptor(handler)
        front = self._intercept(self.server, firewall)
        behind.endpoints["blob"] = front.endpoints["blob"]
        self.cli = self.cli.on(behind)
        return behind


class Job:
    """A running `azconn run`. Calling it sends a step and gives the answer."""

    def __init__(self, process):
        self.process = process

    def __call__(self, step):
        self.process.send(json.dumps(step) + "\n")
        return json.loads(self.process.read_line())

    def advance_until(self, condition):
        while not condition(progress := self(step("advance", wait_ms=50))):
            assert progress["ok"], progress
        return progress
