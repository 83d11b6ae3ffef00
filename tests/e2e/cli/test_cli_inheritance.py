"""Which account an azconn acts on when another's `--exec` runs it."""

import pytest

from harness.runner import BINARY


@pytest.fixture
def two_accounts(azconn, azurite, fake, queue, name, tmp_path):
    """The environment's account is Azurite, and the profile's the fake. Gives where `name` got a message."""
    (tmp_path / "config.toml").write_text(
        f'[fake]\nconnection_string = "{fake.connection_string}"\n'
        f'[azurite]\nconnection_string = "{azurite.connection_string}"\n'
    )
    fake.queues.create_queue(queue).send_message("x")
    servers = {"azurite": azurite, "fake": fake}
    for server in servers.values():
        server.queues.create_queue(name)
    cli = azconn.on(azurite).with_env(AZCONN_CONFIG="config.toml", AZCONN=BINARY, TO=name)

    def run(*words):
        cli.run(*words)
        return [label for label, server in servers.items() if server.queue(name).peek_messages()]

    return run


PUT = '"$AZCONN" queue put "$TO" x'


def test_a_handler_that_changes_directory_keeps_the_profile(two_accounts, queue):
    assert two_accounts("queue", "drain", queue, "--profile", "fake", "--exec", f"cd /; {PUT}") == ["fake"]


def test_a_handler_gets_the_drains_endpoint_and_sas(two_accounts, fake, queue):
    url = f"{fake.endpoints['queue']}/{queue}?{fake.sas()}"
    assert two_accounts("queue", "drain", url, "--exec", PUT) == ["fake"]


def test_the_command_of_a_put_inherits_too(two_accounts, fake):
    fake.blobs.create_container("box")
    assert two_accounts("blob", "put", "box/a", "--profile", "fake", "--exec", PUT) == ["fake"]


@pytest.mark.parametrize(
    "handler",
    [
        f"{PUT} --profile azurite",
        f"AZCONN_PROFILE=azurite {PUT}",
        f'AZURE_STORAGE_CONNECTION_STRING="$AZURE_STORAGE_CONNECTION_STRING;" {PUT}',
        f"env -u AZCONN_INHERITED {PUT}",
    ],
)
def test_a_handlers_own_choice_wins(two_accounts, fake, queue, handler):
    choice = ["--profile", "fake", "--queue-endpoint", fake.endpoints["queue"]]
    assert two_accounts("queue", "drain", queue, *choice, "--exec", handler) == ["azurite"]
