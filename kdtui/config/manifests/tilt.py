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
    targets = tuple(filter(None, map(read_target, body["watches"].items())))
    selectors = tuple(filter(None, map(read_selector, body["extraSelectors"].items())))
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
        forwards=tuple(filter(None, map(_forward, body["portForwardTemplateSpec"]["forwards"].items()))),
    )


def _forward(field: Field) -> Forward | None:
    field.keys(("localPort", "containerPort", "host", "name", "path"))
    local, remote = (field[key].parsed(_number) or 0 for key in ("localPort", "containerPort"))
    forward = field.checked(lambda: Forward(local=local, remote=remote, address=field["host"].text()))
    # Only the user may open a port to other machines. And `localhost` is the default, which --address replaces.
    if forward and (forward.is_exposed or forward.address == "localhost"):
        return replace(forward, address="")
    return forward


def _number(text: str) -> int:
    if not text.isdecimal() or len(text) > 5:
        raise InputError(f'"{text}" is not a port.')
    return int(text)
