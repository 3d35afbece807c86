"""The containers of a pod, or of a workload's template."""

from collections.abc import Iterator
from datetime import datetime

from rich.text import Text

from kdtui.model.health.containers import ContainerFacts, judge_container
from kdtui.model.health.edges import mapping, mappings
from kdtui.model.kubernetes.objects import Document, Ref
from kdtui.model.kubernetes.pod import Container
from kdtui.model.kubernetes.usage import CPU, MEMORY, gauge
from kdtui.model.time import brief
from kdtui.ui.status_styles import glyph
from kdtui.ui.tree.details.container_spec import settings_of
from kdtui.ui.tree.details.layout import facts, indented, muted, section, text_of
from kdtui.ui.tree.details.subject import Subject
from kdtui.ui.tree.usage_text import usage_in_full
from kdtui.ui.widgets.styles import joined

_LISTS = ("initContainers", "containers", "ephemeralContainers")


def containers(subject: Subject) -> Iterator[Text]:
    pod = subject.node.pod
    spec = mapping((subject.answers.document or {}).get("spec"))
    if not pod:
        return section("Containers of its template", list(_of_a_template(subject, spec)))
    written = {each.get("name"): each for key in _LISTS for each in mappings(spec.get(key))}
    lines = []
    for container in pod.containers:
        lines += _as_it_runs(subject.node.ref, container, subject.now)
        cpu, memory = (usage_in_full(gauge(each, pod, subject.samples, container.name)) for each in (CPU, MEMORY))
        lines += indented(facts(CPU=cpu, Memory=memory))
        lines += indented(settings_of(written.get(container.name, {}), spec))
    return section("Containers", lines)


def _of_a_template(subject: Subject, spec: Document) -> Iterator[Text]:
    if not subject.answers.document:
        # The watch keeps only each container's name and image.
        template = subject.resource.template
        for name, image in template.images if template else ():
            yield joined(name)
            yield from indented(facts(Image=image))
        return
    job_spec = mapping(mapping(spec.get("jobTemplate")).get("spec"))
    pod_spec = mapping(mapping((job_spec or spec).get("template")).get("spec"))
    # A StatefulSet's claim templates back its mounts as volumes do.
    pod_spec = {**pod_spec, "volumeClaimTemplates": spec.get("volumeClaimTemplates")}
    for key in _LISTS:
        for container in mappings(pod_spec.get(key)):
            ports = (
                _port(port.get("containerPort"), port.get("protocol", "TCP"), port.get("name", ""))
                for port in mappings(container.get("ports"))
            )
            yield joined(text_of(container.get("name")), muted(_role(key, container)), gap=" ")
            yield from indented(facts(Image=text_of(container.get("image")), Ports=", ".join(ports)))
            yield from indented(settings_of(container, pod_spec))


def _role(key: str, container: Document) -> str:
    if key != "initContainers":
        return ""
    return "sidecar" if container.get("restartPolicy") == "Always" else "init"


def _port(number: object, protocol: str, name: str) -> str:
    return f"{number}/{protocol} {name}".strip()


def _as_it_runs(pod: Ref, container: Container, now: datetime) -> list[Text]:
    status = container.status
    health = judge_container(ContainerFacts(pod, container, now)).health
    role = muted("" if container.role == "regular" else container.role)
    ended = status.last_ended.exit if status.last_ended else None
    ago = f", {brief(now - ended.finished_at)} ago" if ended and ended.finished_at else ""
    lines = facts(
        Image=container.spec.image,
        State=_state(container, now),
        Ports=", ".join(_port(port.container_port, port.protocol, port.name) for port in container.spec.ports),
        Restarts=str(status.restart_count or ""),
        Last_exit=joined(f"{ended}{ago}", ended.message) if ended else "",
    )
    return [joined(glyph(health), container.name, role, gap=" "), *indented(lines)]


def _state(container: Container, now: datetime) -> str:
    state = container.status.state
    if state.running:
        since = f" for {brief(now - state.running.started_at)}" if state.running.started_at else ""
        return f"running{since}, {'ready' if container.status.ready else 'not ready'}"
    waiting = (state.waiting.reason, state.waiting.message) if state.waiting else ()
    return ": ".join(filter(None, [state.name, *waiting]))
