"""How a container is set up. No watch keeps this, so it comes from the whole object."""

from rich.text import Text

from kdtui.model.health.edges import mapping, mappings
from kdtui.model.kubernetes.objects import Document
from kdtui.model.masking.literals import masked_arguments, masked_literal
from kdtui.ui.tree.details.layout import facts, muted, pairs, text_of, texts_of
from kdtui.ui.tree.details.volumes import mounts_of
from kdtui.ui.widgets.styles import joined

_LONGEST_COMMAND_LINE = 60  # What fits beside its label at 80 columns. A longer one gets a line for each word.


def settings_of(container: Document, pod_spec: Document) -> list[Text]:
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
        Mounts=mounts_of(container, pod_spec),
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
