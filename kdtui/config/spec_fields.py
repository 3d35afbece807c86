"""A spec's form in a config file, both ways."""

from datetime import datetime, timedelta
from typing import Any

from kdtui.config.parsing.fields import Field
from kdtui.model.errors import InputError
from kdtui.model.forward import Forward, clashing_ports
from kdtui.model.kubernetes.selector import Requirement, Selector
from kdtui.model.patterns import parse_pattern
from kdtui.model.spec import ALL_NAMESPACES, LogRules, Spec, Target, check_namespace, check_release
from kdtui.model.text import has_controls, is_blank
from kdtui.model.time import parse_duration, rfc3339, spelled_out

KEYS = (
    "name",
    "context",
    "namespace",
    "watches",
    "selectors",
    "match",
    "manifests",
    "release",
    "strategy",
    "logs",
    "forwards",
    "disabled",
)
_LONGEST_NAME = 300


def read_spec(field: Field, *, may_expose: bool) -> Spec:
    """`may_expose` lets a forward listen beyond loopback."""
    field.keys(KEYS)
    field["logs"].keys(("since", "onlyContainers", "ignoreContainers"))
    spec = Spec(
        name=field["name"].text(),
        context=field["context"].text() or None,
        namespace=field["namespace"].parsed(_namespace_or_all),
        targets=field["watches"].read_items(read_target),
        selectors=field["selectors"].read_items(read_selector),
        patterns=field["match"].read_items(lambda item: item.parsed(parse_pattern)),
        manifests=field["manifests"].read_items(Field.text),
        release=field["release"].parsed(check_release) or "",
        selectors_only=field["strategy"].choice(("default", "selectors-only")) == "selectors-only",
        logs=read_log_rules(field["logs"], "since"),
        forwards=field["forwards"].read_items(lambda item: read_forward(item, may_expose=may_expose)),
        disabled=field["disabled"].flag(),
    )
    # Anything but a mapping has had its one complaint, and each further check would only repeat that.
    if isinstance(field.value, dict) or not field:
        _check_whole(spec, field)
    return spec


def _namespace_or_all(text: str) -> str:
    return text if text == ALL_NAMESPACES else check_namespace(text)


def _check_whole(spec: Spec, field: Field) -> None:
    if is_blank(spec.name):
        field["name"].complain("A spec needs a name.")
    elif has_controls(spec.name) or len(spec.name) > _LONGEST_NAME:
        field["name"].complain(f"A name is one line of at most {_LONGEST_NAME} printable characters.")
    # These go by what is written, so that a wrong item is not reported as a missing one too.
    has_selector = bool(field["selectors"].items() or field["match"].items())
    has_objects = bool(field["watches"].items() or field["manifests"].items() or field["release"])
    has_misspelt_key = any(key not in KEYS for key in field.value or ())
    if not (has_selector or has_objects or has_misspelt_key):
        field["watches"].complain("A spec needs watches, selectors, match, manifests or a release.")
    elif spec.selectors_only and not has_selector:
        field["strategy"].complain("selectors-only needs a selector.")
    for port in clashing_ports(spec.forwards):
        field["forwards"].complain(f"Local port {port} is used twice.")
    if any(path == "-" or "\0" in path for path in spec.manifests):
        field["manifests"].complain("Each must be the path of a file or folder.")


def read_target(field: Field) -> Target | None:
    if not isinstance(field.value, dict):
        return field.parsed(Target.parse)
    field.keys(("uid", "kind", "name", "namespace"))
    kind = field["kind"].text()
    name = field["name"].text()
    uid = field["uid"].text()
    namespace = field["namespace"].parsed(check_namespace)
    # Tilt writes two forms that have no kind: a uid, perhaps with a name, and a namespace alone.
    is_uid_form = bool(uid) and not kind
    is_namespace_form = bool(field["namespace"]) and not (kind or name)
    if kind and name:
        if not field.checked(lambda: Target.parse(f"{kind}/{name}")):
            return None
    elif not (is_uid_form or is_namespace_form):
        field.complain("A watch needs a uid, or a kind and a name.")
    return Target(kind=kind, name=name, uid=uid, namespace=namespace)


def read_selector(field: Field) -> Selector | None:
    if not isinstance(field.value, dict):
        return field.parsed(Selector.parse)
    field.keys(("matchLabels", "matchExpressions"))
    labels = field["matchLabels"]
    from_labels = [_read_label(labels[key], key) for key in labels.keys()]  # noqa: SIM118
    from_expressions = field["matchExpressions"].read_items(_read_expression)
    return Selector((*filter(None, from_labels), *from_expressions))


def _read_label(field: Field, key: str) -> Requirement | None:
    value = field.text()
    return field.checked(lambda: Requirement(key, "In", (value,)))


def _read_expression(field: Field) -> Requirement | None:
    field.keys(("key", "operator", "values"))
    key = field["key"].text()
    operator = field["operator"].text()
    values = tuple(value.text() for value in field["values"].items())
    return field.checked(lambda: Requirement(key, operator, values))


def read_log_rules(field: Field, since_key: str) -> LogRules:
    return LogRules(
        only=field["onlyContainers"].read_items(Field.text),
        ignore=field["ignoreContainers"].read_items(Field.text),
        since=field[since_key].parsed(_parse_since),
    )


def _parse_since(text: str) -> timedelta | datetime:
    if "T" not in text:
        return parse_duration(text)
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        time = None
    if not (time and time.tzinfo and 1970 <= time.year < 9999):
        raise InputError(f'"{text}" is not a time. Write it like 2026-03-14T12:00:00Z, or as a duration such as 1h.')
    return time


def read_forward(field: Field, *, may_expose: bool) -> Forward | None:
    forward = field.parsed(Forward.parse)
    if forward and forward.is_exposed and not may_expose:
        field.complain(f"A project's file cannot listen on {forward.address}. Use --address, or your own config.")
    return forward


def fields_of(spec: Spec) -> dict[str, Any]:
    """Only those that differ from their defaults. Every scalar is text, as `read_spec` takes it."""
    logs = {
        "since": _since_text(spec.logs.since),
        "onlyContainers": list(spec.logs.only),
        "ignoreContainers": list(spec.logs.ignore),
    }
    fields = {
        "name": spec.name,
        "context": spec.context,
        "namespace": spec.namespace,
        "watches": [_target_fields(target) for target in spec.targets],
        "selectors": [str(selector) for selector in spec.selectors],
        "match": [pattern.pattern for pattern in spec.patterns],
        "manifests": list(spec.manifests),
        "release": spec.release,
        "strategy": "selectors-only" if spec.selectors_only else "",
        "logs": _given(logs),
        "forwards": [str(forward) for forward in spec.forwards],
        "disabled": "true" if spec.disabled else "",
    }
    return _given(fields)


def _since_text(since: timedelta | datetime | None) -> str:
    if since is None:
        return ""
    return spelled_out(since) if isinstance(since, timedelta) else rfc3339(since)


def _target_fields(target: Target) -> str | dict[str, Any]:
    kind = target.kind_word.removesuffix(".")  # The core group has no name.
    if not (target.uid or target.namespace):
        return f"{kind}/{target.name}"
    return _given({"uid": target.uid, "kind": kind, "name": target.name, "namespace": target.namespace})


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}
