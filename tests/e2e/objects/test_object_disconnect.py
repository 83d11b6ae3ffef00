"""With delete-objects-when-finished, a connection deletes its own unchanged uploads as it closes."""

import json
import signal

import pytest
from object_store import Store, once, problem, step

from harness import RESET, azure_error


def uploaded(store, *names):
    job = store.start_job(delete_objects_when_finished=True)
    for name in names:
        assert job(step("put-object", name=name, text="mine", overwrite=True))["ok"]
    return job


def test_only_its_own_unchanged_uploads_are_deleted(store):
    store.write("foreign", b"theirs")
    job = uploaded(store, "a", "d/é %2F+#?", "twice", "twice", "changed")
    assert not job(step("put-object", name="foreign", text="refused"))["ok"]
    store.write("changed", b"theirs")
    summary = job(step("disconnect"))
    assert (summary["deleted_objects"], summary["changed_objects"]) == (3, [f"{store.container}/changed"])
    assert store.names() == ["changed", "foreign"]


def test_nothing_is_deleted_by_default(store):
    _, summary = store.job(step("put-object", name="a", text="x"), step("disconnect"))
    assert (summary["deleted_objects"], store.names()) == (0, ["a"])


def test_an_object_that_is_already_gone_is_not_reported_as_left_alone(store):
    job = uploaded(store, "a", "b")
    store.blob("delete", "a")
    assert job(step("disconnect")) == {"ok": True, "deleted_objects": 1, "changed_objects": []}


def test_blobs_go_in_batches_of_256(blobs):
    proxy = blobs.intercept()
    job = blobs.start_job(delete_objects_when_finished=True)
    puts = (step("put-object", name=str(index), text="x") for index in range(258))
    job.process.send("".join(json.dumps(put) + "\n" for put in puts))
    assert job.process.wait().status == 0
    assert (proxy.count("POST", comp="batch"), proxy.count("DELETE"), blobs.names()) == (2, 0, [])


def test_single_deletes_follow_a_refused_batch(fake, azconn, intercept):
    fake.blobs.create_container("flat")
    fake.configure(refuse_batches=True)
    store = Store("blob", fake, "flat", azconn, intercept)
    proxy = store.intercept()
    assert uploaded(store, "a", "b", "c")(step("disconnect"))["deleted_objects"] == 3
    assert (proxy.count("POST", comp="batch"), proxy.count("DELETE"), store.names()) == (1, 3, [])


def test_a_lost_reply_to_the_batch_is_no_failure(blobs):
    blobs.intercept(
        once(lambda request: request.method == "POST", lambda request: request.forward() and RESET)
    )
    summary = uploaded(blobs, "a", "b")(step("disconnect"))
    assert (summary["ok"], summary["changed_objects"], blobs.names()) == (True, [], [])


def test_a_failure_inside_a_batch_is_a_warning_that_names_the_object(blobs):
    job = uploaded(blobs, "a", "leased")
    blobs.client("leased").acquire_lease()
    error = job(step("disconnect"))["error"]
    assert (error["kind"], error["level"]) == ("delete", "warning")
    assert error["subjects"] == [f"{blobs.container}/leased"] and "leased" in error["message"]
    assert error["done"] == {"deleted_objects": 1, "changed_objects": 0}
    assert blobs.names() == ["leased"] and job.process.wait().status == 1


def test_refused_deletes_are_a_warning_that_names_the_objects(store):
    refusal = azure_error(403, "AuthorizationFailure")
    store.intercept(lambda request: refusal if request.method in ("POST", "DELETE") else None)
    error = uploaded(store, "a", "b")(step("disconnect"))["error"]
    assert (error["kind"], error["level"]) == ("delete", "warning")
    assert sorted(error["subjects"]) == [f"{store.container}/{name}" for name in "ab"]


def test_a_second_disconnect_is_a_warning_and_other_calls_are_errors(store):
    first, second, put = store.job(
        step("disconnect"), step("disconnect"), step("put-object", name="a", text="")
    )
    assert first["ok"] and problem(second) == ("close", "closed") and second["error"]["level"] == "warning"
    assert (put["error"]["cause"], put["error"]["level"], store.names()) == ("closed", "error", [])


@pytest.mark.parametrize("ending", ["finished", "failed", "terminated"])
def test_a_job_that_ends_without_disconnecting_still_cleans_up(store, ending):
    process = store.cli.start("run")
    settings = {"container": store.container, "service": store.service, "delete_objects_when_finished": True}
    for each in (step("connect", **settings), step("put-object", name="a", text="x")):
        process.send(json.dumps(each) + "\n")
        process.read_line()
    assert store.names() == ["a"]
    if ending == "failed":
        process.send(json.dumps(step("get-object", name="absent")) + "\n")
    result = process.stop(signal.SIGTERM) if ending == "terminated" else process.wait()
    assert (result.status == 0, store.names()) == (ending == "finished", [])
