"""Profiles, and which source of settings wins."""

import pytest

from e2e.jobs.driver import run_job, step
from harness import ACCOUNT, KEY

PROFILE = f'[work]\naccount = "{ACCOUNT}"\nkey = "{KEY}"\nqueue_endpoint = "ENDPOINT"\n'
LIST = ("queue", "list", "--profile", "work")

SAVED = {
    "plain": str,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "comments and spaces": lambda text: text.replace("\n", "  # why\n\n\t").replace('= "', '=" '),
    "single quotes": lambda text: text.replace('"', "'"),
    "letter case": lambda text: text.replace("work", "Work").replace("queue_endpoint", "QueueEndpoint"),
    "hyphens": lambda text: text.replace("queue_endpoint", "queue-endpoint") + 'auth = "Key"\n',
    "another is broken": lambda text: text + '[other]\nkey = { env = "UNSET" }\n',
}


@pytest.fixture
def proxy(azurite, intercept):
    return intercept(azurite)


@pytest.fixture
def with_profile(azconn, proxy, tmp_path):
    """Saves a configuration file whose ENDPOINT is the proxy's, and gives a runner that reads it."""

    def save(text, saved_as=str, path="conf/config.toml"):
        saved = saved_as(text.replace("ENDPOINT", proxy.endpoints["queue"]))
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(saved if isinstance(saved, bytes) else saved.encode())
        return azconn.with_env(AZCONN_CONFIG=path)

    return save


@pytest.mark.parametrize("form", SAVED)
def test_a_profile_works_as_saved(with_profile, queue, form):
    assert queue in with_profile(PROFILE, SAVED[form]).run(*LIST).text


def test_the_default_place_and_the_profile_variable(with_profile, queue):
    cli = with_profile(PROFILE, path=".config/azconn/config.toml").with_env(AZCONN_CONFIG=None)
    assert queue in cli.with_env(AZCONN_PROFILE="work").run("queue", "list").text
    assert queue in cli.with_env(AZCONN_PROFILE="other").run(*LIST).text


@pytest.mark.parametrize("source", ['{ env = "MY_KEY" }', '{ file = "key" }', '{ file = "~/conf/key" }'])
def test_a_secret_comes_from_a_variable_or_a_file(with_profile, queue, tmp_path, source):
    cli = with_profile(PROFILE.replace(f'"{KEY}"', source))
    (tmp_path / "conf/key").write_text(f"\ufeff{KEY}\r\n")
    assert queue in cli.with_env(MY_KEY=KEY).run(*LIST).text


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("timout = 5", '"timeout"'),
        ('sas_token = "x"', '"sas"'),
        ('account_name = "x"', '"account"'),
        ('account_key = "x"', '"key"'),
        ('timeout = "5"', "whole number"),
        ('cloud = "mars"', "global, china, germany, government"),
        ("sas = unquoted", '"text"'),
        ("sas = “curly”", '"text"'),
        ('key = "x"', "duplicate"),
        ('sas = { env = "UNSET" }', "UNSET"),
        ('sas = { file = "absent" }', "absent"),
        ("sas = {}", "env"),
    ],
)
def test_a_mistake_gets_its_line_and_cause(with_profile, proxy, line, cause):
    stderr = with_profile(f"{PROFILE}{line}\n").fails(*LIST).stderr
    assert "config.toml, line 5" in stderr and cause in stderr
    assert not proxy.requests


def test_a_missing_profile_file_or_heading_is_explained(azconn, with_profile):
    assert "no-such-config.toml" in azconn.fails(*LIST).stderr
    assert 'did you mean "work"' in with_profile(PROFILE).fails("queue", "list", "--profile", "wrok").stderr
    assert "outside any profile" in with_profile(PROFILE.removeprefix("[work]\n")).fails(*LIST).stderr


@pytest.mark.parametrize(
    "text", ["a = " + "[" * 500_000, "a = " + "{a=" * 300_000, "a." * 400_000 + "a = 1"], ids=len
)
def test_deep_nesting_is_refused(with_profile, text):
    assert "line " in with_profile(PROFILE + text).under("prlimit", f"--data={256 << 20}").fails(*LIST).stderr


def test_an_endless_file_is_refused(azconn):
    cli = azconn.with_env(AZCONN_CONFIG="/dev/zero").under("prlimit", f"--data={256 << 20}")
    assert "over 1 MiB" in cli.fails(*LIST).stderr


def test_steps_beat_flags_which_beat_the_profile_which_beats_the_environment(
    with_profile, proxy, azurite, intercept
):
    environment, flag, in_step = (intercept(azurite) for _ in range(3))
    cli, flags = with_profile(PROFILE).on(environment), ["--queue-endpoint", flag.endpoints["queue"]]

    def counts():
        return [len(server.requests) for server in (environment, proxy, flag, in_step)]

    cli.run("queue", "list")
    assert counts() == [1, 0, 0, 0]
    cli.run(*LIST)
    assert counts() == [1, 1, 0, 0]
    cli.run(*LIST, *flags)
    assert counts() == [1, 1, 1, 0]
    connect = step("connect", profile="work", queue_endpoint=in_step.endpoints["queue"])
    run_job(cli, connect, step("list-queues"), flags=flags)
    assert counts() == [1, 1, 1, 1]


@pytest.mark.parametrize(
    "settings",
    ['queue_endpoint = "ENDPOINT"\nsas = "SAS"', 'queue_endpoint = "ENDPOINT?SAS"'],
    ids=["sas", "in url"],
)
def test_a_profiles_sas_beats_the_environments_key(with_profile, proxy, azurite, settings):
    with_profile("[work]\n" + settings.replace("SAS", azurite.sas())).on(azurite).run(*LIST)
    [request] = proxy.requests
    assert "sig" in request.query and "authorization" not in request.headers


def test_half_a_credential_is_not_completed_from_the_environment(with_profile, principal, secure):
    profile = (
        f'[work]\ntenant_id = "other"\nclient_id = "other"\nqueue_endpoint = "{secure.endpoints["queue"]}"'
    )
    cli = principal.with_env(AZCONN_CONFIG=with_profile(profile).env["AZCONN_CONFIG"])
    stderr = cli.fails(*LIST, "--auth", "client-secret").stderr
    assert "client_secret" in stderr.lower() and "same place" in stderr
    assert not secure.requests


@pytest.mark.parametrize("account", ['account = "other"', ""], ids=["named", "in url"])
def test_one_accounts_sas_is_not_sent_to_another(with_profile, proxy, azurite, account):
    other = proxy.endpoints["queue"].replace(ACCOUNT, "other")
    cli = with_profile(f'[work]\n{account}\nqueue_endpoint = "{other}"')
    stderr = (
        cli.with_env(AZURE_STORAGE_ACCOUNT=ACCOUNT, AZURE_STORAGE_SAS_TOKEN=azurite.sas()).fails(*LIST).stderr
    )
    assert not proxy.requests
    assert "no credentials" in stderr
