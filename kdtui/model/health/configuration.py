"""The ConfigMaps and Secrets that a workload names, and what produces them."""

from kdtui.model.errors import did_you_mean
from kdtui.model.health.commands import kubectl
from kdtui.model.health.edges import Key
from kdtui.model.health.lookup import Lookup
from kdtui.model.health.producers import judge_custom
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Ref
from kdtui.model.verdict import Link

Trail = tuple[tuple[Link, ...], str]
"""A chain, and the next step at its root."""


def missing_secret(namespace: str, name: str, around: Lookup) -> Trail:
    ref = Ref("v1", kinds.SECRET.name, namespace, name)
    absent = Link(ref, "it does not exist")
    for producer in around.pointing_at(Key(ref.kind, namespace, name)):
        if diagnosis := judge_custom(producer).diagnosis:
            return (absent, Link(producer.ref, diagnosis.message)), diagnosis.next
    return (absent,), f"Make it, or correct its name: {kubectl('get', Ref('v1', ref.kind, namespace))}"


def missing_config_map(namespace: str, name: str, around: Lookup) -> Trail:
    ref = Ref("v1", kinds.CONFIG_MAP.name, namespace, name)
    hint = did_you_mean(name, (each.ref.name for each in around.all(ref.kind, namespace) if each.ref.name != name))
    absent = Link(ref, f"it does not exist.{hint}".removesuffix("."))
    return (absent,), f"Make it, or correct its name: {kubectl('get', Ref('v1', ref.kind, namespace))}"
