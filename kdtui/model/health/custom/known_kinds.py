"""Where the words of a much used kind mislead. A kind that the generic rules read rightly has no row."""

from kdtui.model.health.custom.signs import Sign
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


def vocabulary_of(ref: Ref) -> Vocabulary:
    return _VOCABULARIES.get((ref.group, ref.kind)) or _VOCABULARIES.get((ref.group, ""), {})


def look_up(vocabulary: Vocabulary, sign: Sign) -> Meaning | None:
    keys = (f"{sign.name}={sign.value}/{sign.reason}", f"{sign.name}={sign.value}", sign.name)
    return next((vocabulary[key] for key in keys if key in vocabulary), None)
