"""A shell starts its background jobs with SIGINT ignored."""

import io
import signal

import pytest

from potato_engine import Project
from tests.people.projects import make, recorded


@pytest.fixture
def project(tmp_path):
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    yield Project(make(tmp_path))
    assert signal.signal(signal.SIGINT, before) == signal.SIG_IGN


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_server_stops_on_a_signal_that_comes_as_soon_as_its_links_are_out(project, number):
    assert project.serve(port=0, say=lambda _: signal.raise_signal(number))["human_labels"] == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_sitting_stops_on_a_signal(project, monkeypatch, number):
    class Signalled(io.StringIO):
        def readline(self):
            signal.raise_signal(number)
            return super().readline()

    monkeypatch.setattr("sys.stdin", Signalled("positive\n"))
    project.annotate("a")
    assert not recorded(project.path)
