import pytest

from firstfault import Classifier


@pytest.fixture(scope="session", autouse=True)
def _no_real_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FIRSTFAULT_HOME", str(tmp_path_factory.mktemp("session-home")))
        patch.delenv("FIRSTFAULT_MODEL", raising=False)
        yield


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty $FIRSTFAULT_HOME for each test."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("FIRSTFAULT_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def classifier(_no_real_home):
    return Classifier()
