"""`store` runs a test twice: on Blob against Azurite, and on ADLS against the fake.

`target` runs it for each way of writing: those two, and ADLS for a user who can write only through dfs.
"""

import pytest
from object_store import DfsStore, Store


@pytest.fixture
def blobs(azurite, container, azconn, intercept):
    yield Store("blob", azurite, container, azconn, intercept)
    azurite.blobs.delete_container(container)


@pytest.fixture
def lake(fake, filesystem, azconn, intercept):
    return Store("adls", fake, filesystem, azconn, intercept)


@pytest.fixture
def dfs(fake, filesystem, azconn, intercept):
    store = DfsStore("adls", fake, filesystem, azconn, intercept)
    store.intercept()
    return store


@pytest.fixture(params=["blobs", "lake", "dfs"], ids=["blob", "adls", "dfs"])
def target(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["blobs", "lake"], ids=["blob", "adls"])
def store(request):
    return request.getfixturevalue(request.param)
