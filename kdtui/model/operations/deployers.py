"""Tells which other tool would undo a change."""

from collections.abc import Iterator, Sequence

from kdtui.model.health.edges import mapping, mappings
from kdtui.model.kubernetes.objects import Document, Ref


def who_would_undo(live: Document) -> Iterator[str]:
    """For a change to the object's spec. Each of these tools marks what it deploys."""
    metadata = live["metadata"]
    marks = mapping(metadata.get("labels")) | mapping(metadata.get("annotations"))
    managers = {manager.get("manager") for manager in mappings(metadata.get("managedFields"))}
    application = str(marks.get("argocd.argoproj.io/tracking-id") or marks.get("argocd.argoproj.io/instance") or "")
    flux = marks.get("kustomize.toolkit.fluxcd.io/name") or marks.get("helm.toolkit.fluxcd.io/name")
    if application or managers & {"argocd-controller", "argocd-application-controller"}:
        yield "Argo CD manages it, and may undo this at its next sync."
    if flux:
        yield f"Flux manages it through {flux}, and may undo this when it next reconciles."
    elif release := marks.get("meta.helm.sh/release-name"):
        yield f"It belongs to Helm release {release}, whose next upgrade may undo this."
    for owner in mappings(metadata.get("ownerReferences")):
        if owner.get("controller"):
            yield f"{owner.get('kind')}/{owner.get('name')} owns it, and may undo this."


def who_would_rescale(ref: Ref, autoscalers: Sequence[Document]) -> Iterator[str]:
    for autoscaler in autoscalers:
        spec = mapping(autoscaler.get("spec"))
        target = mapping(spec.get("scaleTargetRef"))
        if (target.get("kind"), target.get("name")) == (ref.kind, ref.name):
            bounds = f"between {spec.get('minReplicas', 1)} and {spec.get('maxReplicas')}"
            name = autoscaler["metadata"]["name"]
            yield f"HorizontalPodAutoscaler/{name} sets its replicas, {bounds}, and will undo this."
