"""What a pod uses, as text."""

from collections.abc import Sequence

from rich.text import Text

from kdtui.model.kubernetes.pod import Pod
from kdtui.model.kubernetes.usage import CPU, MEMORY, Gauge, PodMetrics, gauge
from kdtui.ui.widgets.text import joined, plain

_BARS = "▁▂▃▄▅▆▇█"
_TREND_WIDTH = 5
CELL_WIDTH = _TREND_WIDTH + len(" 999Mi 100%")


def usage_forms(pod: Pod, samples: Sequence[PodMetrics]) -> list[Text]:
    """For a row of the tree, fullest first."""
    cpu = gauge(CPU, pod, samples)
    memory = gauge(MEMORY, pod, samples)
    if not (cpu and memory):
        return []
    labelled = [joined(plain(name, "muted"), _cell(found), gap=" ") for name, found in (("cpu", cpu), ("mem", memory))]
    return [
        joined(*labelled),
        joined(_figures(cpu), _figures(memory), gap=" "),
        joined(f"{cpu.amount:>5}", f"{memory.amount:>5}", gap=" "),
    ]


def usage_cells(pod: Pod, samples: Sequence[PodMetrics]) -> list[Text]:
    gauges = (gauge(resource, pod, samples) for resource in (CPU, MEMORY))
    return [_cell(found) if found else Text() for found in gauges]


def usage_in_full(found: Gauge | None) -> Text:
    if not found:
        return Text()
    bounds = (("request", found.request), ("limit", found.limit))
    shares = [f"{found.used / bound:.0%} of its {name}" for name, bound in bounds if bound]
    return joined(", ".join([found.amount, *shares]), _trend(found, len(found.history)))


def _cell(found: Gauge) -> Text:
    return joined(_trend(found, _TREND_WIDTH), _figures(found), gap=" ")


def _figures(found: Gauge) -> Text:
    share = ""
    if found.yardstick:
        ratio = found.used / found.yardstick
        share = f"{ratio:.0%}" if ratio < 9.99 else f"{ratio:.0f}×"
    style = "progressing" if found.is_near_its_end else "muted"
    return joined(f"{found.amount:>5}", plain(f"{share:>4}", style), gap=" ")


def _trend(found: Gauge, width: int) -> Text:
    """A full bar is the yardstick, or the peak if that is higher, so that noise does not look like a surge."""
    recent = found.history[-width:]
    top = max(*recent, found.yardstick) or 1
    bars = "".join(_BARS[round(value / top * (len(_BARS) - 1))] for value in recent)
    return plain(bars.rjust(width), "accent")
