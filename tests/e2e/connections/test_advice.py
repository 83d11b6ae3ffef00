"""A refusal gets its true cause, and a remedy for that cause."""

from datetime import UTC, datetime, timedelta

import pytest
from azure.storage.blob import generate_account_sas

from harness import ACCOUNT, KEY, Response, azure_error


@pytest.mark.parametrize(
    ("status", "code", "cause"),
    [
        (403, "AuthorizationFailure", "firewall"),
        (403, "KeyBasedAuthenticationNotPermitted", "switched off"),
        (403, "UnauthorizedBlobOverwrite", "already exists"),
        (403, "AccountIsDisabled", "disabled"),
        (403, "InsufficientAccountPermissions", "secondary"),
        (403, "KeyVaultEncryptionKeyNotFound", "Injected KeyVaultEncryptionKeyNotFound"),
        (403, "AuthorizationPermissionMismatch", "Storage Blob Data Contributor"),
        (400, "AccountRequiresHttps", "only HTTPS"),
        (409, "PublicAccessNotPermitted", "no anonymous access"),
        (409, "BlobImmutableDueToPolicy", "retention policy"),
        (412, "LeaseIdMissing", "lease"),
    ],
)
def test_a_refusal_is_not_blamed_on_the_key(azconn, intercept, status, code, cause):
    mock = intercept(None, lambda _: azure_error(status, code))
    stderr = azconn.on(mock).fails("blob", "put", "box/x", "-", input="x").stderr
    assert cause in stderr and "name and key" not in stderr


@pytest.mark.parametrize(
    ("detail", "shown"),
    [
        ("Issuer validation failed. Issuer did not match.", "Issuer did not match"),
        ("Signature did not match. String to sign used was CANARY", "Signature did not match"),
        ("The MAC signature found in the HTTP request 'CANARY' is not the same.", "does not match the key"),
    ],
)
def test_azures_detail_is_shown_without_what_was_signed(azconn, intercept, detail, shown):
    body = "<Error><Code>AuthenticationFailed</Code><Message>No.</Message>"
    body += f"<AuthenticationErrorDetail>{detail}</AuthenticationErrorDetail></Error>"
    stderr = azconn.on(intercept(None, lambda _: Response(403, body.encode()))).fails("queue", "list").stderr
    assert shown in stderr and "CANARY" not in stderr


@pytest.mark.parametrize("service", ["queue", "container"])
@pytest.mark.parametrize(
    ("dates", "cause"),
    [
        ({"expiry": "2020-02-03T04:05:06Z"}, "expired at 2020-02-03T04:05:06Z"),
        ({"expiry": "2020-02-03"}, "expired at 2020-02-03T00:00:00Z"),
        ({"start": "2999-01-01T10:30Z", "expiry": "2999-01-02"}, "not valid until 2999-01-01T10:30:00Z"),
    ],
    ids=str,
)
def test_a_sas_out_of_date_gives_its_date(azconn, azurite, service, dates, cause):
    sas = generate_account_sas(ACCOUNT, KEY, "sco", "rl", services="bq", **dates)
    string = azurite.connection_string_with(f"SharedAccessSignature={sas}")
    assert cause in azconn.with_env(AZURE_STORAGE_CONNECTION_STRING=string).fails(service, "list").stderr


@pytest.mark.parametrize(
    ("command", "needed"),
    [
        ("queue put QUEUE x", "a"),
        ("queue get QUEUE", "p"),
        ("queue clear QUEUE --yes", "d"),
        ("queue peek QUEUE", "r"),
        ("blob list BOX", "l"),
        ("blob put BOX/x -", "w"),
        ("blob delete BOX/x", "d"),
    ],
)
def test_the_missing_permission_is_named(azconn, azurite, queue, container, command, needed):
    expiry = datetime.now(UTC) + timedelta(days=1)
    sas = generate_account_sas(ACCOUNT, KEY, "sco", "u", expiry, services="bq")
    cli = azconn.with_env(
        AZURE_STORAGE_CONNECTION_STRING=azurite.connection_string_with(f"SharedAccessSignature={sas}")
    )
    stderr = cli.fails(*command.replace("QUEUE", queue).replace("BOX", container).split(), input="x").stderr
    assert f"permission {needed}, and this one has u" in stderr


def test_a_containers_sas_is_not_taken_for_a_firewall(azconn, intercept):
    mock = intercept(None, lambda _: azure_error(403, "AuthorizationFailure"))
    cli = azconn.with_env(AZURE_STORAGE_SAS_TOKEN=f"{mock.endpoints['blob']}/box?sr=c&sig=x")
    assert "account SAS" in cli.fails("container", "create", "box").stderr
