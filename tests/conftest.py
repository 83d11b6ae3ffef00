"""Fixtures for the end-to-end tests. Under pytest-xdist each worker has its own servers."""

import signal
from contextlib import ExitStack, closing

import pytest

from harness import Azconn, Interceptor, make_certificates, start_azurite, start_fake, unique_name


def pytest_configure():
    # Children inherit an ignored signal, as under nohup, but not a handler.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
        if signal.getsignal(number) is signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="session")
def azurite():
    with start_azurite() as server:
        yield server


@pytest.fixture(scope="session")
def azurite_tls(certificates):
    """Azurite with TLS and bearer tokens."""
    with start_azurite(certificates) as server:
        yield server


@pytest.fixture
def fake():
    """An empty fake service, for this test alone."""
    with start_fake() as server:
        yield server


@pytest.fixture
def fake_tls(certificates):
    with start_fake(certificates) as server:
        yield server


@pytest.fixture
def name():
    """A fresh name for a queue or container that does not exist yet."""
    return unique_name()


@pytest.fixture
def queue(azurite):
    """The name of a new, empty queue on Azurite."""
    return azurite.queues.create_queue(unique_name("q")).queue_name


@pytest.fixture
def container(azurite):
    """The name of a new, empty container on Azurite."""
    return azurite.blobs.create_container(unique_name("c")).container_name


@pytest.fixture
def filesystem(fake):
    """The name of a new, empty ADLS filesystem on the fake."""
    client = fake.datalake.create_file_system(unique_name("f"))
    list(client.get_paths())  # The SDK creates it as a container; a dfs request makes it hierarchical.
    return client.file_system_name


@pytest.fixture
def intercept():
    """`intercept(server_or_None, handler=None, tls=None)` starts an Interceptor for this test."""
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(Interceptor(*args, **options))


@pytest.fixture
def azconn(tmp_path):
    """The binary, run in `tmp_path` with no credentials. `azconn.on(server)` adds them."""
    with closing(Azconn.isolated(tmp_path)) as runner:
        yield runner
