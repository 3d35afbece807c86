"""Which tool deploys a workload, what it will do about a change behind its back, and its own way back."""

from collections.abc import Sequence

from msgspec import Struct

from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import Document, mapping, mappings
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import Ref, Resource
from kdtui.model.patterns import lazy_pattern
from kdtui.model.rollouts.releases import ReleaseRevision, Undone, revision_to_go_back_to
from kdtui.model.verdict import Deployer, Step

APPLICATION = Kind("argoproj.io", "Application", "", "applications")
KUSTOMIZATION = Kind("kustomize.toolkit.fluxcd.io", "Kustomization", "", "kustomizations")
FLUX_RELEASE = Kind("helm.toolkit.fluxcd.io", "HelmRelease", "", "helmreleases")

_MANAGERS_OF_ARGO_CD = ("argocd-controller", "argocd-application-controller")
_COMMIT = lazy_pattern(r"(?:^|sha1:|/)([0-9a-f]{40})$")  # Flux puts a branch before it.
_NAME = lazy_pattern(r"[a-z0-9][a-z0-9.-]{0,252}")


class Mark(Struct, frozen=True):
    """What an object says of the record that its deployer keeps."""

    kind: Kind
    name: str
    namespace: str = ""  # Argo CD names it only for an Application outside its own.


def mark_on(ref: Ref, live: Document) -> Mark | None:
    """Flux goes before Helm, since it runs Helm itself."""
    metadata = live["metadata"]
    labels, annotations = mapping(metadata.get("labels")), mapping(metadata.get("annotations"))
    marks = [_mark_of_argo_cd(ref, labels, annotations, mappings(metadata.get("managedFields")))]
    for kind in (FLUX_RELEASE, KUSTOMIZATION):
        name, namespace = (str(labels.get(f"{kind.group}/{key}", "")) for key in ("name", "namespace"))
        marks.append(Mark(kind, name, namespace or ref.namespace))
    name, namespace = (str(annotations.get(f"meta.helm.sh/release-{key}", "")) for key in ("name", "namespace"))
    marks.append(Mark(kinds.HELM_RELEASE, name, namespace or ref.namespace))
    return next((mark for mark in marks if all(map(_NAME.fullmatch, [mark.name, mark.namespace or "any"]))), None)


def _mark_of_argo_cd(ref: Ref, labels: Document, annotations: Document, managers: list[Document]) -> Mark:
    """A tracking id that names another object is a copy. Without one, it goes by a label that Helm's charts set too."""
    application, _, tracked = str(annotations.get("argocd.argoproj.io/tracking-id", "")).partition(":")
    if tracked and tracked != f"{ref.group}/{ref.kind}:{ref.namespace}/{ref.name}":
        return Mark(APPLICATION, "")
    has_written = any(manager.get("manager") in _MANAGERS_OF_ARGO_CD for manager in managers)
    by_label = labels.get("argocd.argoproj.io/instance") or (has_written and labels.get("app.kubernetes.io/instance"))
    namespace, _, name = str(application or by_label or "").rpartition("_")
    return Mark(APPLICATION, name, namespace)


def application_of(ref: Ref, candidates: Sequence[Document]) -> Document | None:
    """One of the same name may deploy to another cluster or namespace, and then does not list the object."""
    for candidate in candidates:
        resources = mappings(mapping(candidate.get("status")).get("resources"))
        listed = {(each.get("kind"), each.get("namespace"), each.get("name")) for each in resources}
        if not listed or (ref.kind, ref.namespace, ref.name) in listed:
            return candidate
    return None


def argo_cd(mark: Mark, application: Document | None) -> Deployer:
    name = f"Argo CD application {mark.name}"
    if application is None:
        unknown = "It cannot be read from here, so it may revert this at once, or at its next sync."
        return Deployer(name, about_a_change=unknown, way_back=_revert(""))
    record = Resource(spec=dict(mapping(application.get("spec"))), status=application.get("status"))
    syncs = mappings(record.get("status.history"))
    # A sync that fails or is under way has no entry in the history yet.
    results = (record.get("status.operationState.syncResult"), *syncs[-1:], record.get("status.sync"))
    revisions = next(filter(None, map(_revisions_in, results)), [])
    revision = next(filter(_COMMIT.search, revisions), revisions[0] if revisions else "")
    automated = record.get("spec.syncPolicy.automated")
    is_automatic = isinstance(automated, dict) and automated.get("enabled") is not False
    if is_automatic and automated.get("selfHeal") is True:
        return Deployer(
            name, _version(revision), "It has selfHeal on, so it will revert this in seconds.", True, _revert(revision)
        )
    way_back = _revert(revision)
    earlier = [sync for sync in syncs if _revisions_in(sync) != revisions and isinstance(sync.get("id"), int)]
    if earlier and not is_automatic:  # With automatic sync, Argo CD refuses this.
        qualified = f"{mark.namespace}/{mark.name}".lstrip("/")
        way_back = Step("Go back to its earlier sync", ("argocd", "app", "rollback", qualified, str(earlier[-1]["id"])))
    return Deployer(name, _version(revision), "This holds until its next sync.", way_back=way_back)


def flux(mark: Mark, document: Document | None, live: Document) -> Deployer:
    name = f"Flux {mark.kind.name} {mark.name}"
    suspension = ("flux", "suspend", mark.kind.name.lower(), mark.name, "-n", mark.namespace)
    way_back = Step("Revert the commit. To keep a rollback in place until then", suspension)
    if document is None:
        unknown = "It cannot be read from here, so it may revert this when it next reconciles."
        return Deployer(name, about_a_change=unknown, way_back=way_back)
    record = Resource(spec=dict(mapping(document.get("spec"))), status=document.get("status"))
    # A revision whose health check fails has been applied, but is recorded only as attempted.
    has_failed_its_check = any(
        (each.get("type"), each.get("status")) in (("Healthy", "False"), ("Healthy", "Unknown"))
        for each in mappings(record.get("status.conditions"))
    )
    applied = None if has_failed_its_check else record.get("status.lastAppliedRevision")
    revision = str(applied or record.get("status.lastAttemptedRevision", ""))
    version = _version(revision)
    if record.get("spec.suspend") is True:
        return Deployer(
            name, version, "It is suspended, so this holds until it is resumed.", way_back=_revert(revision)
        )
    marks = mapping(live["metadata"].get("labels")) | mapping(live["metadata"].get("annotations"))
    if mark.kind == FLUX_RELEASE:
        is_exempt = marks.get(f"{mark.kind.group}/driftDetection") == "disabled"
        corrects_drift = record.get("spec.driftDetection.mode") == "enabled" and not is_exempt
    else:
        corrects_drift = marks.get(f"{mark.kind.group}/reconcile") != "disabled"
    if not corrects_drift:
        return Deployer(name, version, "It has no drift detection, so this holds for now.", way_back=_revert(revision))
    return Deployer(
        name, version, f"It reverts this within {record.get('spec.interval', 'its interval')}.", True, way_back
    )


def helm(mark: Mark, revisions: Sequence[ReleaseRevision], undone: Undone | None) -> Deployer:
    name = f"Helm release {mark.name}"
    version = f"revision {revisions[0].number}" if revisions else ""
    if undone is None:
        return Deployer(name, version, "Its next upgrade may undo this.")
    bad = next((revision for revision in revisions if revision.covers(undone.first_write)), None)
    good = revision_to_go_back_to(undone, revisions, bad) if bad else None
    where = ("-n", mark.namespace)
    if good:
        advice = "Roll the whole release back"
        if good.number + 1 < revisions[0].number:
            advice += f", which undoes all of Helm's revisions {good.number + 1} to {revisions[0].number}"
        step = Step(advice, ("helm", "rollback", mark.name, str(good.number), *where))
    else:
        step = Step("Find the number for helm rollback", ("helm", "history", mark.name, *where))
    return Deployer(name, version, "Helm's history will not show this.", way_back=step)


def _revisions_in(sync: object) -> list[str]:
    """An application with several sources has a revision for each."""
    revisions = mapping(sync).get("revisions") or [mapping(sync).get("revision")]
    return [each for each in revisions if each and isinstance(each, str)] if isinstance(revisions, list) else []


def _version(revision: str) -> str:
    commit = _COMMIT.search(revision)
    return f"commit {commit[1][:7]}" if commit else f"version {revision[:60]}" if revision else ""


def _revert(revision: str) -> Step:
    if commit := _COMMIT.search(revision):
        return Step(
            "Revert the change in git, which may be that commit or one before it", ("git", "revert", commit[1][:12])
        )
    return Step("Revert the change in git", ("git", "log", "--oneline"))
