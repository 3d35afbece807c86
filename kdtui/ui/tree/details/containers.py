"""The containers of a pod, or of a workload's template."""

from collections.abc import Iterator
from datetime import datetime

from rich.text import Text

from kdtui.model.health.containers import health_of
from kdtui.model.kubernetes.json_values import Document, mapping, mappings
from kdtui.model.kubernetes.pod import Container
from kdtui.model.kubernetes.usage import CPU, MEMORY, gauge
from kdtui.model.masking.literals import masked_arguments, masked_literal
from kdtui.model.time import brief
from kdtui.model.verdict import Verdict
from kdtui.ui.status_styles import glyph
from kdtui.ui.tree.details.subject import Subject, facts, indented, muted, pairs, section, text_of, texts_of
from kdtui.ui.tree.usage_text import usage_in_full
from kdtui.ui.widgets.text import joined

# By the key of a volume's source: what stands before its name, and the key of that name.
_NAMED = {
    "configMap": ("ConfigMap/", "name"),
    "secret": ("Secret/", "secretName"),
    "persistentVolumeClaim": ("PersistentVolumeClaim/", "claimName"),
    "hostPath": ("the node's ", "path"),
    "csi": ("CSI driver ", "driver"),
    "image": ("image ", "reference"),
}
_WORDS = {"serviceAccountToken": "a service account token", "downwardAPI": "the pod's fields"}
_LONGEST_COMMAND_LINE = 60  # What fits beside its label at 80 columns. A longer one gets a line for each word.
_LISTS = ("initContainers", "containers", "ephemeralContainers")


def _mounts_of(container: Document, pod_spec: Document) -> list[Text]:
    """A container's mounts, and what backs each."""
    backing = {text_of(volume.get("name")): _backing(volume) for volume in mappings(pod_spec.get("volumes"))}
    for template in mappings(pod_spec.get("volumeClaimTemplates")):
        name = text_of(mapping(template.get("metadata")).get("name"))
        backing[name] = f"each pod's own claim, of template {name}"
    mounts = [*mappings(container.get("volumeMounts")), *mappings(container.get("volumeDevices"))]
    lines = []
    for mount in mounts:
        name = text_of(mount.get("name"))
        parts = [f"from {backing.get(name) or f'volume {name}'}"]
        if sub_path := mount.get("subPath") or mount.get("subPathExpr"):
            parts.append(f"subPath {sub_path}")
        if mount.get("readOnly"):
            parts.append("read-only")
        path = text_of(mount.get("mountPath") or mount.get("devicePath"))
        lines.append(joined(path, muted(", ".join(parts)), gap=" "))
    return lines


def _backing(volume: Document) -> str:
    """A volume has a name and one source. So has each part of a projected one, but for the name."""
    key = next((key for key in volume if key != "name"), "emptyDir")
    source = mapping(volume.get(key))
    if key in _NAMED:
        lead, name_key = _NAMED[key]
        return f"{lead}{source.get(name_key) or source.get('name')}"
    if key == "projected":
        return " + ".join(map(_backing, mappings(source.get("sources"))))
    if key == "nfs":
        return f"NFS {source.get('server')}:{source.get('path')}"
    if key == "emptyDir":
        medium = " in memory" if source.get("medium") == "Memory" else ""
        limit = f" of at most {source['sizeLimit']}" if source.get("sizeLimit") else ""
        return f"emptyDir{medium}{limit}"
    return _WORDS.get(key, key)


def _settings_of(container: Document, pod_spec: Document) -> list[Text]:
    """How a container is set up. No watch keeps this, so it comes from the whole object."""
    command = texts_of(container.get("command"))
    # They are masked together, because a flag may end the command and have its value in the arguments.
    words = masked_arguments([*command, *texts_of(container.get("args"))])
    resources = mapping(container.get("resources"))
    return facts(
        Command=_command_lines(words[: len(command)]),
        Arguments=_command_lines(words[len(command) :]),
        Directory=text_of(container.get("workingDir")),
        Variables=[*map(_source, mappings(container.get("envFrom"))), *map(_variable, mappings(container.get("env")))],
        Startup=_probe(mapping(container.get("startupProbe"))),
        Readiness=_probe(mapping(container.get("readinessProbe"))),
        Liveness=_probe(mapping(container.get("livenessProbe"))),
        Requests=pairs(resources.get("requests"), " "),
        Limits=pairs(resources.get("limits"), " "),
        Mounts=_mounts_of(container, pod_spec),
    )


def _command_lines(words: list[str]) -> list[str]:
    line = _one_line(words)
    if len(line) <= _LONGEST_COMMAND_LINE and "\n" not in line:
        return [line]
    return [line for word in words for line in (word or "''").splitlines()]


def _one_line(words: list[str]) -> str:
    """Quotes only show where a word ends. It is for reading, not for a shell."""
    return " ".join(f"'{word}'" if " " in word or not word else word for word in words)


def _source(source: Document) -> Text:
    kind, key = ("Secret", "secretRef") if "secretRef" in source else ("ConfigMap", "configMapRef")
    reference = mapping(source.get(key))
    origin = f"from {kind}/{reference.get('name')}{_if_optional(reference)}"
    return joined(f"{source.get('prefix', '')}*", muted(origin), gap=" ")


def _variable(variable: Document) -> Text:
    name = text_of(variable.get("name"))
    if source := mapping(variable.get("valueFrom")):
        return joined(name, muted(f"from {_origin(source)}"), gap=" ")
    return joined(f"{name}={masked_literal(name, text_of(variable.get('value')))}")


def _origin(source: Document) -> str:
    for key, kind in (("secretKeyRef", "Secret"), ("configMapKeyRef", "ConfigMap")):
        if reference := mapping(source.get(key)):
            return f"{kind}/{reference.get('name')}, key {reference.get('key')}{_if_optional(reference)}"
    if field := mapping(source.get("fieldRef")):
        return f"the pod's {field.get('fieldPath')}"
    if resource := mapping(source.get("resourceFieldRef")):
        return f"the container's {resource.get('resource')}"
    return ", ".join(source)


def _if_optional(reference: Document) -> str:
    return " (optional)" if reference.get("optional") else ""


def _probe(probe: Document) -> list[Text]:
    if not probe:
        return []
    delay = f"after {probe['initialDelaySeconds']}s, " if probe.get("initialDelaySeconds") else ""
    period = probe.get("periodSeconds", 10)
    timeout = probe.get("timeoutSeconds", 1)
    tries = probe.get("failureThreshold", 3)
    return [joined(_check(probe)), muted(f"{delay}every {period}s, timeout {timeout}s, fails at {tries} in a row")]


def _check(probe: Document) -> str:
    """A request's headers are left out, since they often carry a credential."""
    if http := mapping(probe.get("httpGet")):
        scheme = text_of(http.get("scheme", "HTTP")).lower()
        path = masked_literal("", text_of(http.get("path", "/")))
        return f"GET {scheme}://{http.get('host', '')}:{http.get('port')}{path}"
    if tcp := mapping(probe.get("tcpSocket")):
        return f"TCP {tcp.get('host', '')}:{tcp.get('port')}"
    if grpc := mapping(probe.get("grpc")):
        return f"gRPC :{grpc.get('port')} {text_of(grpc.get('service'))}".strip()
    return f"run {_one_line(masked_arguments(texts_of(mapping(probe.get('exec')).get('command'))))}"


def containers(subject: Subject) -> Iterator[Text]:
    pod = subject.node.pod
    spec = mapping((subject.answers.document or {}).get("spec"))
    if not pod:
        return section("Containers of its template", list(_of_a_template(subject, spec)))
    written = {each.get("name"): each for key in _LISTS for each in mappings(spec.get(key))}
    lines = []
    for container in pod.containers:
        lines += _as_it_runs(container, subject.node.verdict, subject.now)
        cpu, memory = (usage_in_full(gauge(each, pod, subject.samples, container.name)) for each in (CPU, MEMORY))
        lines += indented(facts(CPU=cpu, Memory=memory))
        lines += indented(_settings_of(written.get(container.name, {}), spec))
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
            role = ""
            if key == "initContainers":
                role = "sidecar" if container.get("restartPolicy") == "Always" else "init"
            yield joined(text_of(container.get("name")), muted(role), gap=" ")
            yield from indented(facts(Image=text_of(container.get("image")), Ports=", ".join(ports)))
            yield from indented(_settings_of(container, pod_spec))


def _port(number: object, protocol: str, name: str) -> str:
    return f"{number}/{protocol} {name}".strip()


def _as_it_runs(container: Container, of_its_pod: Verdict, now: datetime) -> list[Text]:
    status = container.status
    health = health_of(container, of_its_pod)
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
