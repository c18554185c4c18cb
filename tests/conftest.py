import os

import pytest
from hypothesis import HealthCheck, settings

from corpora import topic_lines, write_lines
from support import data_folder

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has a registry of its own."""
    monkeypatch.setenv("EMBZOO_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def corpus_file(tmp_path_factory):
    """A small text whose words fall into topics: `topic_of` tells a word's topic."""
    return write_lines(tmp_path_factory.mktemp("corpus") / "topics.txt", topic_lines())


@pytest.fixture
def data(monkeypatch):
    """The folder of public corpora and test sets."""
    folder = data_folder()
    if folder is None:
        pytest.skip("needs the public data: set EMBZOO_DATA to its folder")
    monkeypatch.setenv("EMBZOO_DATA", str(folder))
    return folder
