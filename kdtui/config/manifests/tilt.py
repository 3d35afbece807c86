"""Reads Tilt's KubernetesDiscovery objects as specs."""

from msgspec.structs import replace

from kdtui.config.parsing.fields import Field
from kdtui.config.spec_fields import read_log_rules, read_selector, read_target
from kdtui.model.errors import InputError
from kdtui.model.forward import Forward
from kdtui.model.spec import Spec

KIND = ("tilt.dev/v1alpha1", "KubernetesDiscovery")


def read_discovery(document: Field) -> Spec:
    body = document["spec"]
    body.keys(("watches", "extraSelectors", "portForwardTemplateSpec", "podLogStreamTemplateSpec", "cluster"))
    targets = body["watches"].read_items(read_target)
    selectors = body["extraSelectors"].read_items(read_selector)
    if not (targets or selectors):
        body.complain("A KubernetesDiscovery needs a watch or an extra selector.")
    cluster = body["cluster"].text()
    return Spec(
        name=document["metadata"]["name"].text(),
        context=None if cluster in ("", "default") else cluster,
        namespace=targets[0].namespace if targets else None,
        targets=targets,
        selectors=selectors,
        logs=read_log_rules(body["podLogStreamTemplateSpec"], "sinceTime"),
        forwards=body["portForwardTemplateSpec"]["forwards"].read_items(_forward),
    )


def _forward(field: Field) -> Forward | None:
    field.keys(("localPort", "containerPort", "host", "name", "path"))
    local = field["localPort"].parsed(_number) or 0
    remote = field["containerPort"].parsed(_number) or 0
    forward = field.checked(lambda: Forward(local=local, remote=remote, address=field["host"].text()))
    # A manifest may not open a port to other machines, so such a host is dropped.
    # `localhost` is dropped too: it is the default, and --address must be able to replace it.
    if forward and (forward.is_exposed or forward.address == "localhost"):
        return replace(forward, address="")
    return forward


def _number(text: str) -> int:
    if not text.isdecimal() or len(text) > 5:
        raise InputError(f'"{text}" is not a port.')
    return int(text)
