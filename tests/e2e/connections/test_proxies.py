"""Proxies: real ones where a request must get through, and a mock where it matters what was asked."""

import pytest

from e2e.connections import socks4
from harness import ACCOUNT, KEY, Response, azure_error

COUNT = ("queue", "count", "orders")
# 127.0.0.1 in spellings that the loopback exemption does not know, so they stand for a remote host.
REMOTE = "0x7f000001"
REMOTE_FOR_TLS = "[::ffff:127.0.0.1]"
both_kinds = pytest.mark.parametrize("scheme", ["http", "socks5"])


@both_kinds
@pytest.mark.parametrize("server", ["azurite", "azurite_tls"])
def test_data_goes_through_a_real_proxy(azconn, real_proxy, request, name, scheme, server):
    server, proxy, data = request.getfixturevalue(server), real_proxy(scheme), bytes(range(256)) * 2000
    server.blobs.create_container(name)
    cli = azconn.on(server)
    cli.run("blob", "put", f"{name}/x", "-", "--proxy", proxy.url(), input=data)

    assert cli.run("blob", "get", f"{name}/x", "-", "--proxy", proxy.url()).stdout == data
    assert proxy.carried(server.endpoints["blob"])
    assert ("CONNECT 127.0.0.1" in proxy.log.read_text()) == (scheme == "http" and server.ca is not None)


@both_kinds
@pytest.mark.parametrize("tls", [False, True])
def test_a_wrong_password_is_explained(azconn, real_proxy, intercept, certificates, scheme, tls):
    storage = intercept(None, tls=certificates if tls else None)
    url = real_proxy(scheme).url("CANARY-wrong")
    stderr = azconn.on(storage).fails(*COUNT, "--proxy", url, "--max-retries", 0, "-vv").stderr
    assert "proxy" in stderr and "password" in stderr and "CANARY" not in stderr
    assert not storage.requests


def test_a_password_may_hold_any_character(azconn, azurite, real_proxy):
    password = "p@ss:w/rd #%"
    proxy = real_proxy("socks5", password)
    azconn.on(azurite).run("queue", "list", "--proxy", proxy.url(password))
    assert proxy.carried(azurite.endpoints["queue"])


@pytest.mark.parametrize(
    ("kind", "url", "password"),
    [
        ("socks5", "socks5h://user:{password}@{address}", "p@ss:word"),
        ("socks5", "SOCKS5://user:{password}@{address}/", "a/b#c?d 5%"),
        ("http", "user:{password}@{address}", "plain"),
        ("http", "http://user:{password}@{address}/proxy/path?x", "plain"),
    ],
)
def test_a_proxy_url_works_as_people_write_it(azconn, azurite, real_proxy, kind, url, password):
    proxy = real_proxy(kind, password)
    url = url.format(password=password, address=f"127.0.0.1:{proxy.port}")
    azconn.on(azurite).run("queue", "list", "--proxy", url)
    assert proxy.carried(azurite.endpoints["queue"])


@pytest.mark.parametrize("server", ["azurite", "azurite_tls"])
@pytest.mark.parametrize(
    ("url", "user", "host"),
    [
        ("socks4://", "", "127.0.0.1"),
        ("socks://me@", "me", "127.0.0.1"),
        ("socks4a://me@", "me", "localhost"),
    ],
)
def test_socks4_resolves_here_and_socks4a_at_the_proxy(azconn, request, server, url, user, host):
    server = request.getfixturevalue(server)
    endpoint = server.endpoints["queue"].replace("127.0.0.1", "localhost")
    with socks4.running() as (address, asked):
        azconn.on(server).run("queue", "list", "--queue-endpoint", endpoint, "--proxy", url + address)
    assert asked == [(user, host)]


def test_a_proxy_may_speak_tls(azconn, azurite, intercept, certificates):
    proxy = intercept(azurite, tls=certificates)
    url = proxy.endpoints["queue"].replace("//", "//user:secret@")
    azconn.on(azurite).with_env(SSL_CERT_FILE=proxy.ca).run("queue", "list", "--proxy", url)
    [request] = proxy.requests
    assert request.target.startswith(azurite.endpoints["queue"]) and "proxy-authorization" in request.headers


@both_kinds
def test_one_policy_covers_login_and_data(principal, secure, real_proxy, scheme):
    proxy = real_proxy(scheme)
    principal.run(*COUNT, "--proxy", proxy.url())
    assert proxy.carried(secure.endpoints["identity"]) and proxy.carried(secure.endpoints["queue"])
    assert not any("proxy-authorization" in request.headers for request in secure.requests)


def test_login_goes_through_the_proxy_and_storage_round_it(principal, secure, real_proxy):
    proxy, login = real_proxy("http"), secure.endpoints["identity"].replace("127.0.0.1", "localhost")
    principal.with_env(NO_PROXY="127.0.0.1").run(*COUNT, "--proxy", proxy.url(), "--authority", login)
    assert proxy.carried(login) and not proxy.carried(secure.endpoints["queue"])


def test_managed_identity_always_goes_round_the_proxy(keyless, secure, real_proxy):
    proxy = real_proxy("http")
    keyless.run(*COUNT, "--auth", "managed-identity", "--proxy", proxy.url())
    assert proxy.carried(secure.endpoints["queue"]) and not proxy.carried(secure.endpoints["identity"])


@pytest.mark.parametrize(
    ("variables", "flags", "url", "route"),
    [
        ({"HTTP_PROXY": "URL"}, [], f"http://{REMOTE}", "GET"),
        ({"http_proxy": "URL"}, [], f"http://{REMOTE}", "GET"),
        ({"HTTP_PROXY": "BARE"}, [], f"http://{REMOTE}", "GET"),
        ({"HTTP_PROXY": " URL/ "}, [], f"http://{REMOTE}", "GET"),
        ({"ALL_PROXY": "URL"}, [], f"http://{REMOTE}", "GET"),
        ({"HTTPS_PROXY": "URL"}, [], f"https://{REMOTE_FOR_TLS}", "CONNECT"),
        ({"HTTPS_PROXY": "URL"}, [], f"http://{REMOTE}", "direct"),
        ({"HTTP_PROXY": "URL"}, [], "http://127.0.0.1", "direct"),
        ({"HTTP_PROXY": "URL"}, [], "http://localhost", "direct"),
        ({"HTTP_PROXY": "URL", "NO_PROXY": f"a.invalid, {REMOTE}"}, [], f"http://{REMOTE}", "direct"),
        ({"HTTP_PROXY": '"URL"\r'}, [], f"http://{REMOTE}", "GET"),
        ({"HTTP_PROXY": "URL", "NO_PROXY": f"a.invalid {REMOTE}"}, [], f"http://{REMOTE}", "direct"),
        ({"HTTP_PROXY": "URL", "NO_PROXY": f"<local>;*.{REMOTE}"}, [], f"http://{REMOTE}", "direct"),
        ({"HTTP_PROXY": "URL", "no_proxy": "*"}, [], f"http://{REMOTE}", "direct"),
        ({"HTTP_PROXY": "URL"}, ["--proxy", "none"], f"http://{REMOTE}", "direct"),
        ({"HTTP_PROXY": "not a url"}, ["--proxy", "URL"], "http://127.0.0.1", "GET"),
        ({"NO_PROXY": "*"}, ["--proxy", "URL"], "http://127.0.0.1", "direct"),
    ],
    ids=str,
)
def test_which_requests_use_the_proxy(azconn, intercept, variables, flags, url, route):
    storage, proxy = (intercept(None, lambda _: azure_error(404, "QueueNotFound")) for _ in range(2))
    address = proxy.endpoints["identity"]

    def filled(text):
        return text.replace("URL", address).replace("BARE", address.removeprefix("http://"))

    cli = azconn.with_env(AZURE_STORAGE_ACCOUNT=ACCOUNT, AZURE_STORAGE_KEY=KEY)
    cli = cli.with_env(**{name: filled(value) for name, value in variables.items()})
    endpoint = storage.endpoints["queue"].replace("http://127.0.0.1", url)
    result = cli.fails(*COUNT, "--queue-endpoint", endpoint, "--max-retries", 0, *map(filled, flags))

    taken = [request.method for request in proxy.requests] + ["direct"] * len(storage.requests)
    assert taken == [route], result.stderr


def test_a_proxy_can_be_a_connections_setting(azconn, azurite, real_proxy):
    proxy = real_proxy("http")
    azconn.on(azurite).run("run", input=f'{{"action":"connect","proxy":"{proxy.url()}","verify":true}}')
    assert proxy.carried(azurite.endpoints["blob"])


# In the last, a slash in the password makes USER:PASSWORD read as HOST:PORT.
@pytest.mark.parametrize(
    "url", ["not a url", "ftp://ADDRESS", "socks6://ADDRESS", "http://ADDRESS/x@ADDRESS"]
)
def test_an_unusable_proxy_is_never_skipped(azconn, intercept, url):
    storage = intercept(None, lambda _: Response(404))
    url = url.replace("ADDRESS", storage.endpoints["identity"].removeprefix("http://"))
    assert "not a usable URL" in azconn.on(storage).fails(*COUNT, "--proxy", url).stderr
    assert not storage.requests


def test_a_proxy_that_is_down_is_named(azconn, intercept):
    storage, gone = intercept(None), intercept(None)
    gone.close()
    stderr = (
        azconn.on(storage).fails(*COUNT, "--proxy", gone.endpoints["identity"], "--max-retries", 0).stderr
    )
    assert "proxy is unreachable" in stderr and not storage.requests
