"""No secret reaches any output. Every secret here holds CANARY, and every run logs all it can."""

import json
from base64 import b64encode
from html import escape
from urllib.parse import unquote

import pytest

from e2e.jobs.driver import as_lines, step
from harness import ACCOUNT, RESET, Response, azure_error

KEY = "CANARY" * 14 + "AA=="
SAS = "sv=2022-11-02&sp=r&sig=CANARY123%2B%2F%3D"
LOGIN = {"AZURE_TENANT_ID": "tenant", "AZURE_CLIENT_ID": "client"}
CREDENTIALS = {
    "key": {"AZURE_STORAGE_KEY": KEY},
    "sas": {"AZURE_STORAGE_SAS_TOKEN": SAS},
    "token": {"AZCONN_TOKEN": "CANARY.token"},
    "client-secret": {**LOGIN, "AZURE_CLIENT_SECRET": "CANARY~se+cret="},
    "workload-identity": {**LOGIN, "AZURE_FEDERATED_TOKEN_FILE": "assertion"},
    "managed-identity": {"IDENTITY_HEADER": "CANARY-header"},
}
STEPS = as_lines(
    step("check"),
    step("get-messages", queue="orders"),
    step("put-message", queue="orders", text="x"),
    step("put-object", container="box", name="x", text="x", service="adls"),
    step("get-object", container="box", name="x"),
)


def proof(request):
    """The parts of a request that hold secrets, decoded and as sent."""
    headers = [
        request.headers.get(name, "")
        for name in ("authorization", "proxy-authorization", "x-identity-header")
    ]
    form = request.body.decode().rpartition("&")[2] if request.service == "identity" else ""
    sent = " ".join([request.query.get("sig", ""), form, *headers, request.target])
    return f"{unquote(form)} {sent}"


def as_xml(text):
    return f"<Error><Code>{escape(text)}</Code><Message>{escape(text)}</Message></Error>".encode()


REPLIES = [
    lambda _: azure_error(404, "QueueNotFound"),
    lambda _: azure_error(503, "ServerBusy"),
    lambda _: RESET,
    lambda text: Response(400, as_xml(text)),
    lambda text: Response(403, as_xml(text), {"x-ms-request-id": text, "x-ms-error-code": text}),
    lambda text: Response(400, json.dumps({"error": {"code": text, "message": text}}).encode()),
    lambda text: Response(401, json.dumps({"error": text, "error_description": text}).encode()),
    lambda text: Response(302, text.encode(), {"location": f"/?{text}"}),
    lambda text: Response(200, f"<html>{text}</html>".encode()),
]


def assert_clean(result, *others):
    output = result.text + result.stderr
    leaks = [
        line for line in output.splitlines() if any(s.lower() in line.lower() for s in ("CANARY", *others))
    ]
    assert output and not leaks, leaks[:2]


@pytest.mark.parametrize(
    ("auth", "failing"),
    [*((auth, "storage") for auth in CREDENTIALS), *((auth, "login") for auth in list(CREDENTIALS)[3:])],
)
def test_failures_and_echoes_show_no_secret(azconn, intercept, certificates, tmp_path, auth, failing):
    mock = intercept(None, tls=certificates)
    (tmp_path / "assertion").write_text("CANARY.assertion")
    origin = mock.endpoints["identity"]
    cli = azconn.with_env(
        SSL_CERT_FILE=mock.ca, AZURE_AUTHORITY_HOST=origin, IDENTITY_ENDPOINT=f"{origin}/msi"
    )
    cli = cli.with_env(AZURE_STORAGE_ACCOUNT=ACCOUNT, **CREDENTIALS[auth])
    flags = ["-vv", "--auth", auth, "--max-retries", 0]
    flags += [f"--{service}-endpoint={mock.endpoints[service]}" for service in ("queue", "blob", "dfs")]

    def check(*command, input=""):
        result = cli.fails(*command, *flags, input=input)
        sent = (request.headers.get("authorization", "") for request in mock.requests)
        assert_clean(result, *{each.partition(":")[2] for each in sent if each.startswith("SharedKey")})

    for reply in REPLIES:

        def handler(request, reply=reply):
            if request.service == "identity" and failing == "storage":
                return Response(200, b'{"access_token":"CANARY.issued","expires_in":3600}')
            return reply(proof(request))

        mock.handler = handler
        mock.requests.clear()
        check("run", "--keep-going", input=STEPS)
        assert any("CANARY" in proof(request) or "SharedKey" in proof(request) for request in mock.requests)
    mock.close()
    check("check")


@pytest.mark.parametrize("level", [[], ["-v"], ["-vv"]], ids=str)
def test_retries_and_successes_show_no_secret(azconn, fake, intercept, level):
    fake.queues.create_queue("orders").send_message("x")
    proxy = intercept(fake, lambda _: azure_error(503, "ServerBusy") if len(proxy.requests) == 1 else None)
    string = proxy.connection_string_with("SharedAccessSignature=sig=CANARY123")
    result = azconn.with_env(AZURE_STORAGE_CONNECTION_STRING=string, RUST_LOG="trace").run(
        "queue", "drain", "orders", "--out", "saved.jsonl", *level
    )
    assert_clean(result)
    assert ("503 Service Unavailable" in result.stderr) == bool(level)


def test_a_proxy_that_echoes_its_password(azconn, intercept):
    proxy = intercept(None, lambda request: Response(400, as_xml(request.headers["proxy-authorization"])))
    url = proxy.endpoints["identity"].replace("//", "//user:CANARY@")
    result = azconn.on(proxy).fails("queue", "list", "--proxy", url, "-vv")
    assert proxy.requests
    assert_clean(result, b64encode(b"user:CANARY").decode())


@pytest.mark.parametrize(
    "arguments",
    [
        "queue list --queue-endpoint htp://HOST/?SAS",
        "queue list --queue-endpoint http://HOST/SAS",
        "queue list --queue-endpoint http://HOST:port/?SAS",
        "queue list --queue-endpoint http://user:CANARY@HOST",
        "queue list --proxy ftp://user:CANARY@HOST",
        "queue list --account AccountName=x;AccountKey=KEY",
        "queue list --account https://a.blob.localhost/?SAS",
        "queue list --profile AccountName=x;AccountKey=KEY",
        "queue list --profile KEY",
        "queue list --profile SAS",
        "queue list --cloud KEY",
        "queue list --endpoint-suffix KEY --proxy ftp://HOST",
        "queue list --proxy user:CANARY@HOST:port",
        "queue list --proxy KEY",
        "queue list --key KEY",
        "queue list --connection-string=AccountKey=KEY",
        "queue peek KEY",
        "container create KEY",
        "queue peek http://HOST/orders?SAS",
        "blob get http://HOST/box/x?SAS -",
        "blob get box/x?SAS -",
        "blob list http://HOST/box?SAS",
        "blob list http://HOST/box&SAS",
        "blob list http://HOST/box?SAS&snapshot=1",
        "blob list ftp://user:CANARY@HOST/box",
        "blob list http://user:CANARY@HOST/box",
        "blob list abfss://KEY@HOST/box",
    ],
)
def test_a_secret_in_the_wrong_argument_is_not_shown(azconn, intercept, arguments):
    mock = intercept(None, lambda _: azure_error(404, "BlobNotFound"))
    host = mock.endpoints["identity"].removeprefix("http://")
    arguments = arguments.replace("HOST", host).replace("SAS", SAS).replace("KEY", KEY)
    assert_clean(azconn.on(mock).fails(*arguments.split(), "-vv"))


@pytest.mark.parametrize(
    "line",
    [
        "key = KEY",
        'key = "KEY',
        '"KEY" = 1',
        'timeout = "KEY"',
        'auth = "KEY"',
        'key = ["KEY"]',
        'key = { env = "KEY" }',
        'key = { file = "KEY" }',
        'url = "KEY"',
    ],
)
def test_a_secret_in_a_bad_profile_is_not_shown(azconn, azurite, tmp_path, line):
    (tmp_path / "config.toml").write_text("[work]\n" + line.replace("KEY", KEY))
    cli = azconn.on(azurite).with_env(AZCONN_CONFIG="config.toml")
    assert_clean(cli.fails("queue", "list", "--profile", "work", "-vv"))


def test_a_secret_in_a_bad_step_is_not_shown(azconn, azurite):
    steps = as_lines(
        KEY,
        step(KEY),
        step("connect", timeout=KEY),
        step("connect", key=[KEY]),
        step("connect", connection_string=f"{KEY};{azurite.connection_string}"),
        step(
            "connect",
            connection_string=azurite.connection_string_with(f"AccountName={ACCOUNT};AccountKey=*{KEY}"),
        ),
        step("set-token", token=f"{KEY} {KEY}"),
    )
    result = azconn.on(azurite).fails("run", "--keep-going", "-vv", input=f'{steps}{{"key":"{KEY}"')
    assert [answer["ok"] for answer in result.lines] == [False] * 8
    assert_clean(result)
