import pytest

from tests.support.github import GitHubServer


@pytest.fixture
def github():
    with GitHubServer() as server:
        yield server
