"""A spec's form in a config file, both ways."""

from datetime import datetime, timedelta
from typing import Any

from kdtui.config.parsing.fields import Field
from kdtui.model.errors import InputError
from kdtui.model.forward import Forward, clashing_ports
from kdtui.model.selector import Requirement, Selector
from kdtui.model.spec import ALL_NAMESPACES, LogRules, Spec, Target, check_namespace, parse_pattern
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
    "strategy",
    "logs",
    "forwards",
    "disabled",
)
_LONGEST_NAME = 300


def read_spec(field: Field, *, may_expose: bool) -> Spec:
    """`may_expose` lets a forward listen beyond loopback."""
    is_mapping = bool(field.keys(KEYS)) or isinstance(field.value, dict) or not field
    field["logs"].keys(("since", "onlyContainers", "ignoreContainers"))
    spec = Spec(
        name=field["name"].text(),
        context=field["context"].text() or None,
        namespace=field["namespace"].parsed(lambda text: text if text == ALL_NAMESPACES else check_namespace(text)),
        targets=tuple(filter(None, map(read_target, field["watches"].items()))),
        selectors=tuple(filter(None, map(read_selector, field["selectors"].items()))),
        patterns=tuple(filter(None, (item.parsed(parse_pattern) for item in field["match"].items()))),
        manifests=texts(field["manifests"]),
        selectors_only=field["strategy"].choice(("default", "selectors-only")) == "selectors-only",
        logs=read_log_rules(field["logs"], "since"),
        forwards=tuple(filter(None, (read_forward(it, may_expose=may_expose) for it in field["forwards"].items()))),
        disabled=field["disabled"].flag(),
    )
    if is_mapping:
        _check(spec, field)
    return spec


def _check(spec: Spec, field: Field) -> None:
    if is_blank(spec.name):
        field["name"].complain("A spec needs a name.")
    elif has_controls(spec.name) or len(spec.name) > _LONGEST_NAME:
        field["name"].complain(f"A name is one line of at most {_LONGEST_NAME} printable characters.")
    given = {key for key in ("watches", "selectors", "match", "manifests") if any(True for _ in field[key].items())}
    misspelt = isinstance(field.value, dict) and not field.value.keys() <= {*KEYS}
    if not given and not misspelt:
        field["watches"].complain("A spec needs watches, selectors, match or manifests.")
    elif spec.selectors_only and not given & {"selectors", "match"}:
        field["strategy"].complain("selectors-only needs a selector.")
    for port in clashing_ports(spec.forwards):
        field["forwards"].complain(f"Local port {port} is used twice.")
    if "-" in spec.manifests or any("\0" in path for path in spec.manifests):
        field["manifests"].complain("Each must be the path of a file or folder.")


def texts(field: Field) -> tuple[str, ...]:
    return tuple(filter(None, (item.text() for item in field.items())))


def read_target(field: Field) -> Target | None:
    if not isinstance(field.value, dict):
        return field.parsed(Target.parse)
    field.keys(("uid", "kind", "name", "namespace"))
    kind, name, uid = (field[key].text() for key in ("kind", "name", "uid"))
    namespace = field["namespace"].parsed(check_namespace)
    if kind or (name and not uid) or not (uid or field["namespace"]):
        if not (kind and name):
            field.complain("A watch needs a uid, or a kind and a name.")
        elif not field.checked(lambda: Target.parse(f"{kind}/{name}")):
            return None
    return Target(kind=kind, name=name, uid=uid, namespace=namespace)


def read_selector(field: Field) -> Selector | None:
    if not isinstance(field.value, dict):
        return field.parsed(Selector.parse)
    field.keys(("matchLabels", "matchExpressions"))
    labels = field["matchLabels"]
    terms = [(labels[key], key, "In", (labels[key].text(),)) for key in labels.keys()]  # noqa: SIM118
    expressions = []
    for term in field["matchExpressions"].items():
        term.keys(("key", "operator", "values"))
        values = tuple(value.text() for value in term["values"].items())
        expressions.append((term, term["key"].text(), term["operator"].text(), values))
    return Selector(tuple(filter(None, (_requirement(*term) for term in (*terms, *expressions)))))


def _requirement(field: Field, key: str, operator: str, values: tuple[str, ...]) -> Requirement | None:
    return field.checked(lambda: Requirement(key, operator, values))


def read_log_rules(field: Field, since: str) -> LogRules:
    only, ignore = texts(field["onlyContainers"]), texts(field["ignoreContainers"])
    return LogRules(since=field[since].parsed(_since), only=only, ignore=ignore)


def _since(text: str) -> timedelta | datetime:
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
    since = spec.logs.since
    logs = {
        "since": spelled_out(since) if isinstance(since, timedelta) else since and rfc3339(since),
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
        "strategy": "selectors-only" if spec.selectors_only else "",
        "logs": _given(logs),
        "forwards": [str(forward) for forward in spec.forwards],
        "disabled": "true" if spec.disabled else "",
    }
    return _given(fields)


def _target_fields(target: Target) -> str | dict[str, Any]:
    kind = target.kind_word.removesuffix(".")
    if not (target.uid or target.namespace):
        return f"{kind}/{target.name}"
    return _given({"uid": target.uid, "kind": kind, "name": target.name, "namespace": target.namespace})


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}
