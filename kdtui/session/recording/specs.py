"""Specs, to and from a recording."""

import re
from collections.abc import Collection

from kdtui.cluster.recording.records import RecordedSpec, RecordedTarget
from kdtui.model.kubernetes.selector import Selector
from kdtui.model.spec import Spec, Target
from kdtui.model.tree import SpecStatus


def recorded(status: SpecStatus, earlier: RecordedSpec | None) -> RecordedSpec:
    """A pattern or a bare word is recorded as what it has found, `earlier` too."""
    spec = status.spec
    targets = [*map(_recorded_target, spec.targets)]
    pods = [*(earlier.pods if earlier else ())]
    if status.word_is_a_name:
        found = (root.ref for root in status.roots)
        targets += [RecordedTarget(api_version=ref.api_version, kind=ref.kind, name=ref.name) for ref in found]
    elif spec.patterns or spec.word:
        pods += [listed.node.ref.name for listed in status.pods if not listed.ancestor_uid]
    if spec.word and earlier:
        targets += earlier.targets
    return RecordedSpec(
        time=0,
        context=status.context,
        name=spec.name,
        namespace=status.namespace,
        targets=tuple(dict.fromkeys(targets)),
        manifest_objects=tuple(map(_recorded_target, spec.objects)),
        selectors=tuple(map(str, spec.selectors)),
        pods=tuple(dict.fromkeys(pods)),
        release=spec.release,
        selectors_only=spec.selectors_only,
        copy_of=spec.copy_of,
    )


def restored(spec: RecordedSpec) -> Spec:
    """Raises `InputError` for a selector that is none."""
    return Spec(
        name=spec.name,
        context=spec.context,
        namespace=spec.namespace,
        targets=tuple(map(_target, spec.targets)),
        objects=tuple(map(_target, spec.manifest_objects)),
        selectors=tuple(map(Selector.parse, spec.selectors)),
        patterns=(_exactly(spec.pods),) if spec.pods else (),
        release=spec.release,
        selectors_only=spec.selectors_only,
        copy_of=spec.copy_of,
    )


def _exactly(names: Collection[str]) -> re.Pattern[str]:
    return re.compile(f"^(?:{'|'.join(map(re.escape, names))})$")


def _recorded_target(target: Target) -> RecordedTarget:
    return RecordedTarget(**{field: getattr(target, field) for field in RecordedTarget.__struct_fields__})


def _target(target: RecordedTarget) -> Target:
    return Target(**{field: getattr(target, field) for field in RecordedTarget.__struct_fields__})
