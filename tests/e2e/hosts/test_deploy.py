"""The manifests, offline: against models generated from Kubernetes' and KEDA's schemas, and the binary."""

import gzip
import re

import yaml
from cloudcoil.models.keda.v1alpha1 import ScaledObject, TriggerAuthentication
from cloudcoil.models.kubernetes.apps.v1 import Deployment
from cloudcoil.models.kubernetes.core.v1 import ServiceAccount

from harness import ROOT, json_lines, wait_until

MODELS = (Deployment, ScaledObject, ServiceAccount, TriggerAuthentication)
DOCUMENTS = [
    document for file in ROOT.glob("deploy/*.yaml") for document in yaml.safe_load_all(file.read_text())
]
BY_KIND = {document["kind"]: document for document in DOCUMENTS}
POD = BY_KIND["Deployment"]["spec"]["template"]
(CONTAINER,) = POD["spec"]["containers"]
(TRIGGER,) = BY_KIND["ScaledObject"]["spec"]["triggers"]


def name_of(kind):
    return BY_KIND[kind]["metadata"]["name"]


def test_every_manifest_fits_its_schema():
    models = {model.__name__: model for model in MODELS}
    for document in DOCUMENTS:
        parsed = models[document["kind"]].model_validate(document)
        # Parsing drops unknown fields and converts wrong types, and so they show as a difference.
        assert parsed.model_dump(mode="json", by_alias=True, exclude_unset=True) == document


def test_the_manifests_refer_to_each_other():
    assert BY_KIND["ScaledObject"]["spec"]["scaleTargetRef"]["name"] == name_of("Deployment")
    assert TRIGGER["authenticationRef"]["name"] == name_of("TriggerAuthentication")
    assert POD["spec"]["serviceAccountName"] == name_of("ServiceAccount")
    user = re.search(r"^USER (\d+)", (ROOT / "deploy/Containerfile").read_text(), re.MULTILINE)[1]
    assert POD["spec"]["securityContext"]["runAsUser"] == int(user) != 0


def test_the_pods_command_drains_with_workload_identity(azconn, fake_tls, tmp_path):
    queue = fake_tls.queues.create_queue(TRIGGER["metadata"]["queueName"])
    queue.send_message("hello")
    archive = fake_tls.blobs.create_container("archive")
    (tmp_path / "token").write_text("fake-assertion")
    pod = azconn.with_env(
        AZURE_STORAGE_ACCOUNT="devstoreaccount1",
        AZURE_CLIENT_ID="client",
        AZURE_TENANT_ID="tenant",
        AZURE_FEDERATED_TOKEN_FILE=tmp_path / "token",
        AZURE_AUTHORITY_HOST=fake_tls.endpoints["identity"],
        SSL_CERT_FILE=fake_tls.ca,
    )
    endpoints = [
        f"--{service}-endpoint={fake_tls.endpoints[service]}" for service in ("queue", "blob", "dfs")
    ]

    # A blob is otherwise kept open for a minute.
    worker = pod.start(*CONTAINER["args"], "--roll=1", *endpoints)
    wait_until(lambda: not worker.running or queue.get_queue_properties().approximate_message_count == 0)
    result = worker.stop()

    assert result.status == 0, result.stderr
    stored = [archive.download_blob(name, decompress=False).readall() for name in archive.list_blob_names()]
    assert [line["text"] for blob in stored for line in json_lines(gzip.decompress(blob))] == ["hello"]
    assert [file.name for file in tmp_path.iterdir()] == ["token"]
