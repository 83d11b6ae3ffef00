import pytest


@pytest.fixture
def cli(azconn, azurite):
    """The binary, with Azurite's key."""
    return azconn.on(azurite)


@pytest.fixture
def box(azurite, container):
    """Microsoft's client for a new, empty container."""
    return azurite.container(container)
