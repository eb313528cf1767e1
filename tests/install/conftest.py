import pytest
from installs import install, open_folder, user_of


@pytest.fixture(scope="session")
def prefix():
    """An install that was moved after it was made."""
    with open_folder() as folder:
        install(folder / "made")
        yield (folder / "made").rename(folder / "moved away")


@pytest.fixture
def user(prefix):
    with user_of(prefix) as someone:
        yield someone
