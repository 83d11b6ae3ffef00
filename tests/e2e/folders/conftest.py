"""`store` runs a test twice: on Blob against Azurite, and on ADLS against the fake."""

import pytest
from object_store import Store
from trees import direction


@pytest.fixture
def blobs(azurite, container, azconn, intercept):
    yield Store("blob", azurite, container, azconn, intercept)
    azurite.blobs.delete_container(container)


@pytest.fixture
def lake(fake, filesystem, azconn, intercept):
    return Store("adls", fake, filesystem, azconn, intercept)


@pytest.fixture(params=["blobs", "lake"], ids=["blob", "adls"])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def local(tmp_path):
    """The directory on the local side. It does not exist yet."""
    return tmp_path / "local"


@pytest.fixture(params=["put", "get"])
def way(request, store, local):
    """Runs a test in both directions, on both services."""
    return direction(request.param, store, local)
