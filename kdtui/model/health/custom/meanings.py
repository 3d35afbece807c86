"""What each sign means, taken alone."""

from msgspec import Struct

from kdtui.model.health.custom import words
from kdtui.model.health.custom.signs import Sign, Source
from kdtui.model.health.custom.words import Meaning
from kdtui.model.kubernetes.objects import Ref

Vocabulary = dict[str, Meaning]
"""By `name=value/reason`, `name=value` or `name`, of a condition or a field. The most exact entry wins."""

_FLUX: Vocabulary = {
    "Ready=False": Meaning.BAD,  # While Flux works, Ready is Unknown.
    "Ready=False/DependencyNotReady": Meaning.BUSY,
    "Ready=False/HelmChartNotReady": Meaning.BUSY,
    "Ready=False/SourceNotReady": Meaning.BUSY,
    "Ready=False/Progressing": Meaning.BUSY,
    "TestSuccess": Meaning.NOTHING,  # A release may ignore its tests. If it does not, Ready says so.
}

# By group and kind. An empty kind stands for the whole group.
_VOCABULARIES: dict[tuple[str, str], Vocabulary] = {
    ("argoproj.io", "Rollout"): {
        "InvalidSpec=True": Meaning.FINAL,
        "Progressing=False/RolloutAborted": Meaning.FINAL,
        # Neither tells a timed pause from an endless one; `rollout_pause` does.
        "Paused": Meaning.NOTHING,
        "phase=Paused": Meaning.BUSY,
    },
    ("argoproj.io", "AnalysisRun"): {"phase=Inconclusive": Meaning.FINAL},  # It has ended, and has not passed.
    ("argoproj.io", "Application"): {
        "health.status=Missing": Meaning.UNREADY,
        "health.status=Unknown": Meaning.UNREADY,
        "operationState.phase=Running": Meaning.BUSY,
        # Its conditions have no status: to be listed is to be true.
        "ComparisonError": Meaning.BAD,
        "InvalidSpecError": Meaning.BAD,
        "SyncError": Meaning.BAD,
    },
    ("helm.toolkit.fluxcd.io", "HelmRelease"): _FLUX,
    ("kustomize.toolkit.fluxcd.io", "Kustomization"): _FLUX,
    ("cert-manager.io", "Certificate"): {
        "Ready=False": Meaning.UNREADY,  # Its reason is why a certificate is needed. Issuing says if that fails.
        "Ready=False/Expired": Meaning.BAD,
    },
    # Istio's message says that it "failed to assign" an address which is only pending.
    ("gateway.networking.k8s.io", "Gateway"): {
        "Programmed=False/AddressNotAssigned": Meaning.BUSY,
        "Programmed=False/AddressNotUsable": Meaning.BAD,
    },
    ("external-secrets.io", "ExternalSecret"): {"Ready=False": Meaning.BAD},
    ("bitnami.com", "SealedSecret"): {"Synced=False": Meaning.BAD},
    ("keda.sh", ""): {
        "Active": Meaning.NOTHING,  # It says only whether there is load.
        "Fallback=True": Meaning.BAD,
    },
    ("serving.knative.dev", ""): {
        "Ready=False": Meaning.BAD,  # While Knative works, Ready is Unknown.
        "Active": Meaning.NOTHING,
    },
    ("postgresql.cnpg.io", "Cluster"): {
        "phase=Cluster in healthy state": Meaning.GOOD,
        "phase=Setting up primary": Meaning.BUSY,
        "phase=Failing over": Meaning.BUSY,
        "phase=Waiting for user action": Meaning.HELD,
        "phase=Cluster is unrecoverable and needs manual intervention": Meaning.FINAL,
        "cnpg.io/hibernation=True": Meaning.RESTING,
        "LastBackupSucceeded": Meaning.NOTHING,  # It is about an earlier run.
    },
    ("kafka.strimzi.io", ""): {
        "NotReady=True": Meaning.BAD,
        "NotReady=True/Creating": Meaning.BUSY,
        "NotReady=True/Deploying": Meaning.BUSY,
    },
    ("monitoring.coreos.com", ""): {
        # Every start and every update passes through these. The message quotes the pods, which speak for themselves.
        "Available=False": Meaning.UNREADY,
        "Available=Degraded": Meaning.UNREADY,
    },
    ("elasticsearch.k8s.elastic.co", "Elasticsearch"): {
        "ElasticsearchIsReachable=False": Meaning.UNREADY,  # It quotes connection errors while the nodes start.
        "health=unknown": Meaning.UNREADY,
    },
    ("flink.apache.org", ""): {"jobStatus.state=RUNNING": Meaning.GOOD},  # Its jobs are streams, which never end.
    ("kibana.k8s.elastic.co", "Kibana"): {"health=red": Meaning.UNREADY},  # It is red until a pod is ready.
}
# A controller sets one of these to False when it has examined the spec and refuses it.
_APPROVALS = frozenset({"Accepted", "Admitted", "ResolvedRefs", "Valid"})
_MAIN_CONDITIONS = _APPROVALS | {
    "Ready", "Available", "Healthy", "Succeeded", "Synced", "Programmed", "Reconciled", "Established", "Complete",
    "Completed",
}  # fmt: skip
# Without a Ready condition, a type that ends in one of these stands for it.
_READY_ENDINGS = (
    "ready",
    "available",
    "healthy",
    "success",
    "successful",
    "synced",
    "synchronized",
    "installed",
    "deployed",
)
_RUN_ENDINGS = ("Run", "Job", "Workflow", "Experiment", "Backup", "Restore")
_SCHEDULE_BEGINNINGS = ("Cron", "Scheduled", "Scaled")
_GIVING_UP_STEMS = ("stalled", "abort", "terminal")
_OWN_REST = ("paused", "suspended", "reconcil", "sync", "rollout", "deployment", "cluster", "resource", "user")
_FIRST_STEPS = ("Creating", "Initializing", "Provisioning", "Installing", "Starting")  # Some keep them as history.
# A condition that ends so is about an option, which an object that is Ready does without.
_ABILITIES = (("configured",), ("enabled",), ("upgradeable",), ("upgradable",), ("supported",))


# Where the words of a much used kind mislead. A kind that the generic rules read rightly has no row.


def vocabulary_of(ref: Ref) -> Vocabulary:
    return _VOCABULARIES.get((ref.group, ref.kind)) or _VOCABULARIES.get((ref.group, ""), {})


def look_up(vocabulary: Vocabulary, sign: Sign) -> Meaning | None:
    keys = (f"{sign.name}={sign.value}/{sign.reason}", f"{sign.name}={sign.value}", sign.name)
    return next((vocabulary[key] for key in keys if key in vocabulary), None)


class Clue(Struct, frozen=True):
    """A sign with its meaning."""

    sign: Sign
    meaning: Meaning
    is_summary: bool  # The controller sums the object up in it, so the object is not ready until it is current.


class _Context(Struct, frozen=True):
    is_run: bool  # The object runs once and ends, so running is progress and a failure is final.
    has_ready: bool
    is_ready: bool
    has_phase: bool


def interpret(ref: Ref, signs: list[Sign]) -> list[Clue]:
    ready = [sign for sign in signs if sign.source is Source.CONDITION and sign.name == "Ready"]
    context = _Context(
        is_run=ref.kind.endswith(_RUN_ENDINGS) and not ref.kind.startswith(_SCHEDULE_BEGINNINGS),
        has_ready=bool(ready),
        is_ready=any(sign.value == "True" and not sign.is_stale for sign in ready),
        has_phase=any(sign.source is Source.PHASE for sign in signs),
    )
    vocabulary = vocabulary_of(ref)
    return [
        Clue(sign, look_up(vocabulary, sign) or _generic_meaning(sign, context), _is_summary(sign, context))
        for sign in signs
    ]


def _generic_meaning(sign: Sign, context: _Context) -> Meaning:
    if sign.is_condition:
        meaning = _of_condition(sign, context)
    elif sign.source is Source.ERROR:
        is_past = sign.name in ("lastError", "errors") and context.is_ready
        meaning = Meaning.NOTHING if is_past else Meaning.BAD
    else:
        meaning = _of_phase(sign, context)
    return Meaning.FINAL if meaning is Meaning.BAD and _has_given_up(sign, context) else meaning


def _of_phase(sign: Sign, context: _Context) -> Meaning:
    phase = sign.value.lower()
    if phase == "red":
        return Meaning.BAD
    if context.is_run and phase in ("running", "active", "created"):
        return Meaning.BUSY
    meaning = words.meaning_of(sign.value)
    # One good part does not make the whole good, if the whole has a phase of its own.
    if meaning is Meaning.GOOD and sign.source is Source.INNER_PHASE and context.has_phase:
        return Meaning.NOTHING
    return meaning


def _of_condition(sign: Sign, context: _Context) -> Meaning:
    if sign.value == "True":
        return _of_true_condition(sign, context)
    if sign.value == "False" and _is_failure(sign, context):
        return Meaning.BAD
    if not _is_main(sign, context):
        has_stopped = (sign.name, sign.value) == ("Running", "False") and not (context.is_run or context.has_ready)
        return Meaning.UNREADY if has_stopped and words.meaning_of(sign.reason) is not Meaning.GOOD else Meaning.NOTHING
    if words.meaning_of(sign.value) is Meaning.BAD:
        return Meaning.BAD
    reason = words.meaning_of(sign.reason)
    if reason is Meaning.RESTING:  # Something that it needs may be suspended too, such as an account.
        return reason if words.split(sign.reason)[0].startswith(_OWN_REST) else Meaning.UNREADY
    return reason if reason is Meaning.BUSY else Meaning.UNREADY


def _of_true_condition(sign: Sign, context: _Context) -> Meaning:
    claim = words.meaning_of(sign.name)
    if claim is Meaning.BUSY:
        # Progressing stays True after the work is done, with a reason such as NewReplicaSetAvailable.
        is_done = words.meaning_of(sign.reason) is Meaning.GOOD or sign.reason == "AsExpected"
        is_done |= context.is_ready and sign.name in _FIRST_STEPS
        return Meaning.NOTHING if is_done else Meaning.BUSY
    if claim in (Meaning.BAD, Meaning.RESTING):
        return claim
    if claim is Meaning.UNREADY and words.split(sign.name)[-1].endswith(_READY_ENDINGS):
        return Meaning.BAD if _gives_bad_reason(sign) else Meaning.UNREADY
    return Meaning.GOOD if _is_main(sign, context) else Meaning.NOTHING


def _is_failure(sign: Sign, context: _Context) -> bool:
    """Whether a False condition tells of a failure, and not of work to come or of a fault that is absent."""
    if words.meaning_of(sign.name) in (Meaning.BAD, Meaning.UNREADY, Meaning.RESTING) or sign.severity == "Info":
        return False
    if context.is_ready and words.split(sign.name)[-1:] in _ABILITIES:
        return False
    if words.denies_failure(sign.name) or sign.severity == "Error" or _gives_bad_reason(sign):
        return True
    is_verdict = sign.name in _APPROVALS or (context.is_run and sign.name == "Succeeded")
    return is_verdict and words.meaning_of(sign.reason) is not Meaning.BUSY


def _gives_bad_reason(sign: Sign) -> bool:
    return words.meaning_of(sign.reason) is Meaning.BAD or words.tells_of_failure(sign.message)


def _has_given_up(sign: Sign, context: _Context) -> bool:
    if context.is_run and (sign.source is Source.PHASE or sign.name in ("Succeeded", "Failed")):
        return True
    # A message may begin with its reason, as in "RolloutAborted: metric failed".
    opening = sign.message.partition(" ")[0]
    names = (sign.name, sign.value, sign.reason, opening if opening.endswith(":") else "")
    return any(word.startswith(_GIVING_UP_STEMS) for name in names for word in words.split(name))


def _is_main(sign: Sign, context: _Context) -> bool:
    if sign.name in _MAIN_CONDITIONS:
        return True
    stands_for_ready = words.meaning_of(sign.name) is Meaning.GOOD and words.split(sign.name)[-1] in _READY_ENDINGS
    return stands_for_ready and not context.has_ready


def _is_summary(sign: Sign, context: _Context) -> bool:
    if sign.source is Source.CONDITION and context.has_ready:
        return sign.name == "Ready"
    return sign.is_condition and _is_main(sign, context)
