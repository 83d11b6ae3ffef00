"""`queue move --from-profile`, from the fake to Azurite."""

import pytest

from harness import azure_error


@pytest.fixture
def old(fake, queue):
    """A queue of the same name in another account, with three messages."""
    client = fake.queues.create_queue(queue)
    for text in "abc":
        client.send_message(text)
    return client


@pytest.fixture
def cli(azconn, azurite, fake, tmp_path):
    profiles = tmp_path / "profiles.toml"
    accounts = {"old": fake, "same": azurite}
    profiles.write_text(
        "".join(f'[{name}]\nconnection_string = "{it.connection_string}"\n' for name, it in accounts.items())
    )
    return azconn.on(azurite).with_env(AZCONN_CONFIG=profiles)


def texts(client):
    return sorted(message.content for message in client.peek_messages(32))


def test_messages_move_to_the_other_account(cli, azurite, old, queue):
    assert cli.run("queue", "move", queue, queue, "--from-profile", "old").summary["deleted"] == 3
    assert texts(azurite.queue(queue)) == ["a", "b", "c"]
    assert old.get_queue_properties().approximate_message_count == 0
    assert "into itself" in cli.fails("queue", "move", queue, queue, "--from-profile", "same").stderr


def test_messages_stay_if_the_other_account_refuses_them(cli, azurite, old, queue, name, intercept):
    assert "QueueNotFound" in cli.fails("queue", "move", queue, name, "--from-profile", "old").stderr
    refusal = azure_error(403, "AuthorizationPermissionMismatch")
    proxy = intercept(azurite, lambda request: refusal if request.method == "POST" else None)
    cli.on(proxy).fails("queue", "move", queue, queue, "--from-profile", "old")
    assert proxy.count("POST") > 0 and texts(old) == ["a", "b", "c"]
