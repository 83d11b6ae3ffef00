"""A queue under test, seen from both sides: azconn's commands and Microsoft's SDK."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from azure.core.exceptions import ResourceNotFoundError

from harness import Azconn, Interceptor, Server, unique_name, wait_until


@dataclass
class Subject:
    server: Server
    name: str
    cli: Azconn
    intercept: object
    proxy: Interceptor | None = None
    skipped: int = 0

    @property
    def sdk(self):
        return self.server.queue(self.name)

    def put(self, *texts, **options):
        """Sends them in order, and gives their ids."""
        return [self.sdk.send_message(text, **options).id for text in texts]

    def fill(self, count, padding=""):
        """Sends distinct messages, and gives their texts, sorted."""
        texts = [f"m{number:05}{padding}" for number in range(count)]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self.sdk.send_message, texts))
        return texts

    def count(self):
        """Hidden messages included."""
        return self.sdk.get_queue_properties().approximate_message_count

    def visible(self):
        """The first 32 texts."""
        return [message.content or "" for message in self.sdk.peek_messages(32)]

    def take_visible(self):
        """Every visible text, sorted. It hides them."""
        messages = self.sdk.receive_messages(messages_per_page=32, visibility_timeout=600)
        return sorted(message.content or "" for message in messages)

    def skip(self, seconds):
        """Moves the fake's clock on."""
        self.skipped += seconds
        self.server.configure(clock_offset=self.skipped)

    def rewrite(self, text):
        """As a rival would: waits for the one message to show, and gives it a new body."""
        taken = []
        wait_until(lambda: taken.extend(self.sdk.receive_messages(max_messages=1)) or taken)
        self.sdk.update_message(taken[0], content=text, visibility_timeout=0)

    def age(self, deliveries):
        """Raises the dequeue count of the first message, and puts it behind the others."""
        for _ in range(deliveries):
            self.sdk.update_message(self.sdk.receive_message(), visibility_timeout=0)

    @property
    def poison(self):
        return self.sibling(f"{self.name}-poison")

    def exists(self):
        return self.name in [queue.name for queue in self.server.queues.list_queues(self.name)]

    def with_sas(self, permission):
        settings = self.server.connection_string_with(f"SharedAccessSignature={self.server.sas(permission)}")
        return replace(self, cli=self.cli.with_env(AZURE_STORAGE_CONNECTION_STRING=settings))

    def bound_by_modes(self):
        """azconn obeys the modes of files, even if the tests run as root."""
        return (
            self.under("setpriv", "--bounding-set=-dac_override,-dac_read_search")
            if os.geteuid() == 0
            else self
        )

    def sibling(self, name):
        return replace(self, name=name)

    def under(self, *wrapper):
        return replace(self, cli=self.cli.under(*wrapper))

    def through(self, handler=None):
        """The same queue, with azconn's requests going through an interceptor."""
        proxy = self.intercept(self.server, handler)
        return replace(self, cli=self.cli.on(proxy), proxy=proxy)

    def run(self, command, *args, **options):
        return self.cli.run("queue", command, self.name, *args, **options)

    def fails(self, command, *args, **options):
        return self.cli.fails("queue", command, self.name, *args, **options)

    def start(self, command, *args, **streams):
        return self.cli.start("queue", command, self.name, *args, **streams)

    def job(self):
        """Starts `azconn run`, and gives a function that takes one step and returns its answer."""
        process = self.cli.start("run", "--keep-going", "--dir", self.cli.cwd)

        def step(action, **fields):
            process.send(json.dumps({"action": action, **fields}) + "\n")
            return json.loads(process.read_line())

        step.process = process
        return step


@pytest.fixture
def orders(azurite, queue, azconn, intercept):
    """An empty queue on Azurite."""
    yield Subject(azurite, queue, azconn.on(azurite), intercept)
    # Messages left behind would slow Azurite down for every later test.
    with suppress(ResourceNotFoundError):
        azurite.queues.delete_queue(queue)


@pytest.fixture
def strict(fake, azconn, intercept):
    """An empty queue on the fake, which has a clock to set and gives each message its own receipt."""
    return Subject(fake, fake.queues.create_queue(unique_name("q")).queue_name, azconn.on(fake), intercept)


@pytest.fixture
def target(strict):
    """A second empty queue on the fake."""
    return strict.sibling(strict.server.queues.create_queue(unique_name("q")).queue_name)


@pytest.fixture(scope="session")
def odd_mount(tmp_path_factory):
    """`orders.under(*odd_mount("NO_LOCKS"))` runs azconn with one of the quirks in odd_mount.c."""
    if sys.platform != "linux":
        pytest.skip("needs LD_PRELOAD")
    folder, source = tmp_path_factory.mktemp("mounts"), Path(__file__).with_name("odd_mount.c")

    def wrapper(quirk):
        library = folder / f"{quirk}.so"
        if not library.exists():
            subprocess.run(["cc", "-shared", "-fPIC", f"-D{quirk}", "-o", library, source], check=True)
        return "env", f"LD_PRELOAD={library}"

    return wrapper
