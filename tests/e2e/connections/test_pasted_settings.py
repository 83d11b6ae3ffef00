"""Every setting works as the portal, az, Docker's --env-file or a Windows shell hands it over."""

import json
import textwrap
from urllib.parse import quote, unquote

import pytest

from e2e.jobs.driver import run_job, step
from harness import ACCOUNT, KEY, STALL, azure_error

PADDED = {
    "double quotes": '"{}"',
    "single quotes and a carriage return": "'{}'\r",
    "byte order mark": "\ufeff{} ",
    "copied from a dialog": "\u202a{}\u200b",
    "cut out of JSON": ' "{}",',
}
every_padding = pytest.mark.parametrize("padding", PADDED.values(), ids=PADDED)

SAS_SPELLINGS = {
    "in XML": lambda sas: sas.replace("&", "&amp;"),
    "in JSON": lambda sas: sas.replace("&", "\\u0026"),
    "in a batch file": lambda sas: sas.replace("&", "^&").replace("%", "%%"),
    "escaped by a shell": lambda sas: sas.replace("&", "\\&").replace("=", "\\="),
    "escaped twice": lambda sas: sas.replace("%", "%25"),
    "read as a form": lambda sas: unquote(sas).replace("+", " "),
    "cut out of a URL": lambda sas: f"/?{sas}",
    "broken into lines": lambda sas: "\r\n".join(textwrap.wrap(sas, 40)),
}


@every_padding
def test_every_variable_of_a_login_is_tidied(principal, secure, real_proxy, padding):
    proxy = real_proxy("http")
    names = [name for name in principal.env if name.startswith(("AZURE_", "SSL_"))]
    cli = principal.with_env(**{name: padding.format(principal.env[name]) for name in names})
    cli.run("queue", "count", "orders", "--proxy", padding.format(proxy.url()))
    assert proxy.carried(secure.endpoints["queue"])


@every_padding
def test_the_variables_of_a_profile_and_a_proxy_are_tidied(azconn, azurite, intercept, tmp_path, padding):
    proxy = intercept(azurite)
    address = proxy.endpoints["queue"].removesuffix(f"/{ACCOUNT}")
    (tmp_path / "c.toml").write_text(
        f'[work]\nqueue_endpoint = "{azurite.endpoints["queue"]}"\nproxy = {{ env = "MY_PROXY" }}'
    )
    variables = {
        "AZCONN_CONFIG": "c.toml",
        "AZCONN_PROFILE": "work",
        "AZURE_STORAGE_ACCOUNT": ACCOUNT,
        "AZURE_STORAGE_KEY": KEY,
        "MY_PROXY": address,
    }
    cli = azconn.with_env(**{name: padding.format(value) for name, value in variables.items()})
    cli.run("queue", "list")
    cli.with_env(NO_PROXY=padding.format("127.0.0.1")).run("queue", "list")
    assert len(proxy.requests) == 1


def test_a_variable_that_holds_only_quotes_is_not_set(azconn, azurite):
    cli = azconn.with_env(
        AZURE_STORAGE_CONNECTION_STRING='""', AZURE_STORAGE_ACCOUNT=ACCOUNT, AZURE_STORAGE_KEY=KEY
    )
    cli.with_env(AZCONN_PROFILE="''", HTTPS_PROXY='""').run(
        "queue", "list", "--queue-endpoint", azurite.endpoints["queue"]
    )


@pytest.mark.parametrize("spelling", SAS_SPELLINGS)
def test_a_sas_works_however_it_was_escaped(azconn, azurite, spelling):
    sas, endpoint = SAS_SPELLINGS[spelling](azurite.sas()), azurite.endpoints["queue"]
    places = [{"sas": sas, "queue_endpoint": endpoint}, {"queue_endpoint": f"{endpoint}?{sas}"}]
    if "\n" not in sas:
        places.append({"url": f"{endpoint}?{sas}"})
        places.append({"connection_string": f"SharedAccessSignature={sas};QueueEndpoint={endpoint}"})
    for settings in places:
        run_job(azconn, step("connect", **settings), step("list-queues"))


def test_a_signature_keeps_a_plus_that_became_a_space(azconn, intercept):
    mock = intercept(None, lambda _: azure_error(404, "QueueNotFound"))
    azconn.with_env(AZURE_STORAGE_SAS_TOKEN=f"{mock.endpoints['queue']}?sig=a b=").fails("queue", "list")
    assert f"sig={quote('a+b=')}&" in mock.requests[0].target


def test_what_az_prints_works_whole(azconn, azurite):
    printed = json.dumps({"connectionString": azurite.connection_string}, indent=2)
    azconn.with_env(AZURE_STORAGE_CONNECTION_STRING=printed).run("queue", "list")


@pytest.mark.parametrize("key", [KEY.rstrip("="), f"{KEY[:40]}\n  {KEY[40:]}"], ids=["unpadded", "wrapped"])
def test_a_key_works_cut_or_wrapped(azconn, azurite, key):
    cli = azconn.with_env(AZURE_STORAGE_ACCOUNT=ACCOUNT, AZURE_STORAGE_KEY=key)
    cli.run("queue", "list", "--queue-endpoint", azurite.endpoints["queue"])


def test_a_sas_url_works_in_place_of_a_connection_string(azconn, azurite):
    url = f"{azurite.endpoints['queue']}/?{azurite.sas()}"
    azconn.with_env(AZURE_STORAGE_CONNECTION_STRING=url).run("queue", "list")


def test_an_authority_may_end_in_its_tenant(principal, secure):
    principal.with_env(AZURE_AUTHORITY_HOST=f"{secure.endpoints['identity']}/tenant/").run("queue", "list")
    assert secure.requests[0].target == "/tenant/oauth2/v2.0/token"


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("AZURE_STORAGE_KEY", f"AccountName={ACCOUNT};AccountKey={KEY}", "holds a connection string"),
        ("AZURE_STORAGE_KEY", "sv=2022-11-02&sig=x", "holds a SAS"),
        ("AZURE_STORAGE_SAS_TOKEN", KEY, "holds an account key"),
        ("AZURE_STORAGE_CONNECTION_STRING", KEY, "only a key"),
        ("AZURE_STORAGE_CONNECTION_STRING", "http://127.0.0.1/account", "only an endpoint"),
        ("AZURE_STORAGE_CONNECTION_STRING", "Endpoint=sb://a.example/;SharedAccessKey=x", "Service Bus"),
        ("AZURE_STORAGE_CONNECTION_STRING", "@Microsoft.KeyVault(SecretUri=x)", "Key Vault"),
    ],
)
def test_another_kind_of_secret_is_named(azconn, intercept, variable, value, cause):
    mock = intercept(None)
    cli = azconn.with_env(**{variable: value})
    assert cause in cli.fails("queue", "list", "--queue-endpoint", mock.endpoints["queue"]).stderr


def test_a_profiles_timeout_may_have_a_unit(azconn, intercept, tmp_path):
    (tmp_path / "c.toml").write_text('[p]\ntimeout = "1s"\nmax_retries = 0\ncloud = "AzureCloud"')
    cli = azconn.on(intercept(None, lambda _: STALL)).with_env(AZCONN_CONFIG="c.toml")
    assert "for 1 s" in cli.fails("queue", "list", "--profile", "p").stderr


def test_a_steps_durations_may_have_units(azconn, azurite, queue, intercept):
    proxy = intercept(azurite)
    run_job(azconn.on(proxy), step("put-message", queue=queue, text="x", ttl="1h30m", delay="5M"))
    assert proxy.count("POST", messagettl="5400", visibilitytimeout="300") == 1
