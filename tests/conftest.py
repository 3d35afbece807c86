import gc
import os
import time
from zlib import crc32

import pytest
from hypothesis import settings

from kdtui.model.masking.known import known_credentials, quoted_settings
from tests.support.kube import HOW_TO_RUN, Kube, connect

MOSTLY_WAITING = ("test_gate", "test_whole_deploys", "test_trials", "test_soak", "test_manual")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

os.environ["TZ"] = "UTC"
time.tzset()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Each worker starts a cluster of its own, so that a fault hits one test. Two cores carry two of them."""
    for item in items:
        if "real_cluster" in item.fixturenames or item.get_closest_marker("cluster"):
            item.add_marker(pytest.mark.cluster)
            group = "waiting-cluster" if item.path.stem in MOSTLY_WAITING else "cluster"
            item.add_marker(pytest.mark.xdist_group(group))
    items.sort(key=_place_in_the_mix)


def _place_in_the_mix(item):
    """Tests that wait then run beside tests that compute. Those of the cluster share fixtures, and keep their order."""
    return 0 if item.get_closest_marker("cluster") else 1 + crc32(item.nodeid.encode())


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """By default, a virtual clock idles 42 turns before each step, which is most of such a test's time."""
    if item.get_closest_marker("looptime"):
        item.add_marker(pytest.mark.looptime(noop_cycles=0))


def pytest_collection_finish():
    """As `main` does. Else each collection would walk through all the tests' tables."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def _own_surroundings(monkeypatch, tmp_path):
    """No test sees the developer's colours, config or working directory."""
    for name in (
        "NO_COLOR",
        "TEXTUAL_THEME",
        "KUBERNETES_SERVICE_HOST",
        "VISUAL",
        "EDITOR",
        "KUBERC",
        "KUBECTL_KUBERC",
    ):
        monkeypatch.delenv(name, raising=False)
    if os.environ.get("KDTUI_TEST_CLUSTER", "local") == "local":  # Another cluster's credentials may live there.
        monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg-config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "xdg-state"))
    monkeypatch.chdir(tmp_path)
    known_credentials.forget()
    quoted_settings.forget()


@pytest.fixture(scope="session")
def real_cluster():
    if not (wanted := os.environ.get("KDTUI_TEST_CLUSTER")):
        pytest.skip(HOW_TO_RUN)
    with connect(wanted) as cluster:
        yield cluster


@pytest.fixture
def kube(real_cluster):
    """A throwaway namespace on the real cluster."""
    with Kube(real_cluster) as namespace:
        yield namespace


def pytest_terminal_summary(terminalreporter):
    if any(HOW_TO_RUN in str(report.longrepr) for report in terminalreporter.stats.get("skipped", ())):
        terminalreporter.write_line(HOW_TO_RUN)


@pytest.hookimpl(wrapper=True)
def pytest_sessionfinish():
    """The snapshot report lists the whole environment, which may hold credentials."""
    gc.freeze()  # Or the collections at the end would outlast what xdist gives a worker to exit.
    saved = dict(os.environ)
    for name in saved.keys() - {"TEXTUAL_SNAPSHOT_TEMPDIR", "PYTEST_XDIST_WORKER"}:
        del os.environ[name]
    try:
        return (yield)
    finally:
        os.environ.update(saved)
