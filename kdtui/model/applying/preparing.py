"""Turns a manifest into what is sent, where a server-side apply would treat it worse than kubectl's does."""

import base64
from typing import Any

import msgspec

from kdtui.model.applying.ownership import last_applied
from kdtui.model.declared import hooks_of, is_no_part_of_a_deploy
from kdtui.model.objects import LAST_APPLIED, Document
from kdtui.model.spec import Target

_LARGEST_ANNOTATIONS = 256 * 2**10


def prepared(document: Document, namespace: str) -> tuple[Document, list[str]]:
    """With warnings. An empty `namespace` is that of a cluster-scoped object, which must name none."""
    # Aliases share their values, and this copy shares none.
    manifest = msgspec.json.decode(msgspec.json.encode(document), type=Document)
    metadata = manifest["metadata"]
    # An exported object has these.
    metadata.pop("managedFields", None)
    if isinstance(metadata.get("annotations"), dict):
        metadata["annotations"].pop(LAST_APPLIED, None)
    metadata.pop("namespace", None)
    if namespace:
        metadata["namespace"] = namespace
    if (manifest["apiVersion"], manifest["kind"]) == ("v1", "Secret"):
        _fold_string_data(manifest)
    repeated = _drop_repeated_variables(manifest.get("spec"))
    warnings = [f"The variable {name} is set more than once, and the last one counts." for name in repeated]
    hooks = hooks_of(manifest)
    if is_no_part_of_a_deploy(Target(hooks=hooks)):
        warnings.append(
            f"It is a {', '.join(hooks)} hook, which helm install would not make. See helm template --help."
        )
    return manifest, warnings


def with_last_applied(manifest: Document, live: Document) -> Document:
    """kubectl goes by this annotation to see what has left a manifest. So one that is there is kept true."""
    annotations = manifest["metadata"].get("annotations") or {}
    if last_applied(live) is None or not isinstance(annotations, dict):
        return manifest
    annotations = annotations | {LAST_APPLIED: msgspec.json.encode(manifest, order="sorted").decode() + "\n"}
    if len(msgspec.json.encode(live["metadata"]["annotations"] | annotations)) > _LARGEST_ANNOTATIONS:
        return manifest
    return manifest | {"metadata": manifest["metadata"] | {"annotations": annotations}}


def _fold_string_data(secret: Document) -> None:
    """A key that leaves `stringData` would stay in `data`. What is not text is left for the server to refuse."""
    texts, data = secret.get("stringData"), secret.get("data") or {}
    if not (isinstance(texts, dict) and isinstance(data, dict)):
        return
    if all(isinstance(text, str | None) for text in texts.values()):
        encoded = {key: base64.b64encode((text or "").encode()).decode() for key, text in texts.items()}
        secret["data"] = data | encoded
        del secret["stringData"]


def _drop_repeated_variables(value: Any) -> list[str]:
    """Gives their names. Charts often repeat one, which the server takes from kubectl but not from an apply."""
    if isinstance(value, list):
        return [name for item in value for name in _drop_repeated_variables(item)]
    if not isinstance(value, dict):
        return []
    variables = value.get("env")
    is_container = "name" in value and isinstance(variables, list) and all(map(_is_variable, variables))
    if not (is_container and variables):
        return _drop_repeated_variables(list(value.values()))
    last = {variable["name"]: variable for variable in variables}
    values = " ".join(str(variable.get("value")) for variable in variables)
    # An earlier value matters if another one is made from it.
    moot = [each for each in variables if each is not last[each["name"]] and f"$({each['name']})" not in values]
    value["env"] = [variable for variable in variables if not any(variable is each for each in moot)]
    return list(dict.fromkeys(variable["name"] for variable in moot))


def _is_variable(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("name"), str)
