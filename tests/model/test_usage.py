import pytest

from kdtui.model.kubernetes.pod import Amounts, ContainerSpec, Pod, PodSpec, Resources
from kdtui.model.kubernetes.usage import CPU, MEMORY, ContainerMetrics, PodMetrics, gauge, memory_notes, parse_quantity


@pytest.mark.parametrize(
    ("quantity", "value"),
    [
        *[("250m", 0.25), ("1500000n", 0.0015), ("12u", 12e-6), (2, 2), (0.5, 0.5), (".5", 0.5), ("1e3", 1000)],
        *[("1Ki", 1024), ("1.5Gi", 1.5 * 2**30), ("128M", 128e6), ("1E", 1e18), ("1E2", 100), ("2k", 2000)],
        *[("", 0), ("lots", 0), ("1e999", 0), ("-1", 0)],
    ],
)
def test_quantities(quantity, value):
    assert parse_quantity(quantity) == pytest.approx(value)


def pod_with(**limits):
    resources = {name: Resources(Amounts("100m", "32Mi"), Amounts(memory=limit)) for name, limit in limits.items()}
    return Pod(spec=PodSpec(containers=tuple(ContainerSpec(name, resources=each) for name, each in resources.items())))


def sample(**memory):
    return PodMetrics(containers=tuple(ContainerMetrics(name, Amounts("30m", used)) for name, used in memory.items()))


def test_a_pod_adds_up_its_containers_and_has_a_limit_only_if_each_has():
    samples = [sample(app="10Mi", proxy="10Mi"), sample(app="50Mi", proxy="14Mi")]
    limited = gauge(MEMORY, pod_with(app="64Mi", proxy="64Mi"), samples)
    assert (limited.amount, limited.used / limited.yardstick, len(limited.history)) == ("64Mi", 0.5, 2)
    assert gauge(MEMORY, pod_with(app="64Mi", proxy=""), samples).limit == 0
    cpu = gauge(CPU, pod_with(app="", proxy=""), samples)
    assert (cpu.amount, cpu.used / cpu.yardstick) == ("60m", pytest.approx(0.3))


def test_the_note_is_for_the_container_that_is_near_its_own_limit():
    pod = pod_with(app="1Gi", proxy="100Mi", free="")
    assert memory_notes(pod, [sample(app="900Mi", proxy="89Mi", free="9Gi")]) == []
    notes = memory_notes(pod, [sample(app="1Mi", proxy="95Mi", free="9Gi")])
    assert notes == ["proxy uses 95% of its memory limit, 100Mi"]
