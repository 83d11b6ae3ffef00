"""Names, listings, stat and delete, and containers."""

import pytest
from object_store import once, problem, step

from harness import PTY, RESET, STALL

ODD_NAMES = [
    "a b",
    " lead",
    "100%",
    "%2F",
    "%2e%2e/x",
    "a+b",
    "a#b",
    "a?b=c&d",
    "é/😀",
    "<'\">",
    "a..b",
    "x;,:",
]


def listed(store, prefix=""):
    return [entry["name"] for entry in store.blob("list", prefix).lines]


def test_odd_names_round_trip(store):
    names = [*ODD_NAMES, "n" * 1024, *(["a//b"] if store.service == "blob" else [])]
    job = store.start_job()
    for name in names:
        assert job(step("put-object", name=name, text=name))["ok"], name
    assert store.names() == sorted(listed(store)) == sorted(names)
    for name in names:
        assert store.read(name).decode() == job(step("get-object", name=name, delete=True))["text"] == name
    assert store.names() == []


def test_new_names_that_would_mean_another_object_are_refused(store):
    names = ["", ".", "..", "../other/a", "a/../b", "a/./b", "a.", "a/", "a\\b", "a\x01", "n" * 1025]
    names += ["a//b", "/a"] if store.service == "adls" else []
    proxy = store.intercept()
    steps = [
        step(f"{verb}-object", name=name) for name in ("", "n" * 1025) for verb in ("get", "stat", "delete")
    ]
    answers = store.job(*steps, *(step("put-object", name=name, text="x") for name in names))
    assert set(map(problem, answers)) == {("bad-option-value", "invalid")}
    assert proxy.requests == []


@pytest.mark.parametrize(
    ("address", "advice"),
    [
        ("name-only", "CONTAINER/NAME"),
        ("../a", "container"),
        ("Upper/a", "lower"),
        ("s3://bucket/a", "s3"),
    ],
)
def test_a_bad_address_is_explained(blobs, address, advice):
    proxy = blobs.intercept()
    assert advice in blobs.cli.fails("blob", "stat", address).stderr
    assert proxy.requests == []


def test_a_listing_matches_its_prefix_and_agrees_with_stat(store):
    for name in ["d/a1", "d/a2", "d/e/b", "dx"]:
        store.write(name, b"123")
    assert listed(store, "d/") == ["d/a1", "d/a2", "d/e/b"]
    assert listed(store, "d/a") == ["d/a1", "d/a2"]
    assert listed(store, "absent/") == []
    [entry], [shown] = store.blob("list", "d/e/").lines, store.blob("stat", "d/e/b").lines
    assert all(entry[field] == shown[field] for field in ("size", "etag", "last_modified"))
    assert store.blob("list", "dx", stdout=PTY).text.split()[:4] == ["size", "last_modified", "name", "3"]


def test_a_file_does_not_match_its_name_with_a_slash(store):
    store.write("a", b"x")
    assert (listed(store, "a"), listed(store, "a/")) == (["a"], [])


@pytest.mark.parametrize("service", ["blob", "adls"])
def test_a_listing_follows_every_page_and_prints_as_it_goes(lake, service):
    names = [f"f{index}" for index in range(7)]
    for name in names:
        lake.write(name, b"x")
    lake.service = service
    lake.server.configure(page_size=2, empty_pages=True)
    assert listed(lake) == names
    lake.server.configure(empty_pages=False)
    lake.intercept(lambda request: STALL if {"marker", "continuation"} & request.query.keys() else None)
    process = lake.blob("list", "", how="start")
    assert '"f0"' in process.read_line() and process.running


def test_a_missing_container_is_not_an_empty_listing(store):
    assert "NotFound" in store.cli.fails("blob", "list", "absent", "--service", store.service).stderr


def test_delete_removes_one_object_even_if_its_reply_is_lost(store):
    store.write("a", b"x")
    store.write("ab", b"x")
    store.intercept(
        once(lambda request: request.method == "DELETE", lambda request: request.forward() and RESET)
    )
    store.blob("delete", "a")
    assert store.names() == ["ab"]
    assert "NotFound" in store.blob("delete", "a", how="fails").stderr
    assert "NotFound" in store.blob("stat", "a", how="fails").stderr


def test_an_etag_makes_a_delete_conditional(store):
    store.write("a", b"first")
    stale = store.properties("a").etag
    store.write("a", b"second")
    refused, deleted = store.job(
        step("delete-object", name="a", etag=stale),
        step("delete-object", name="a", etag=store.properties("a").etag),
    )
    assert (problem(refused), deleted["ok"], store.names()) == (("delete", "changed"), True, [])


def test_containers_are_created_listed_and_deleted(store, name):
    store.cli.run("container", "create", name)
    store.cli.run("container", "create", name)
    assert store.server.container(name).exists()
    assert name in store.cli.run("container", "list").text.splitlines()
    store.cli.run("container", "delete", name)
    assert not store.server.container(name).exists()


def test_a_container_with_objects_is_deleted_only_when_confirmed(lake):
    lake.write("a", b"x")
    assert "--yes" in lake.cli.fails("container", "delete", lake.container).stderr
    assert lake.names() == ["a"]
    lake.cli.run("container", "delete", lake.container, "--yes")
    assert not lake.server.container(lake.container).exists()


def test_containers_are_listed_across_pages(fake, azconn):
    names = [f"box{index}" for index in range(5)]
    for name in names:
        fake.blobs.create_container(name)
    fake.configure(page_size=2, empty_pages=True)
    assert azconn.on(fake).run("container", "list").text.split() == names
