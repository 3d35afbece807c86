"""Makes up a deploy from a seed: an application, perhaps with a database and a migration, and half the time a fault."""

import random
from dataclasses import dataclass

GOOD_IMAGES = ("localhost/busybox:1", "localhost/busybox:2")
PORT = 8080
WORKLOAD_KINDS = ("Deployment", "StatefulSet", "DaemonSet")
STRATEGIES = {
    "Deployment": {
        "default": {},
        "surge": {"strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}},
        "in place": {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}},
        "both": {"strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 1}}},
        "recreate": {"strategy": {"type": "Recreate"}},
    },
    "StatefulSet": {"ordered": {}, "parallel": {"podManagementPolicy": "Parallel"}},
    "DaemonSet": {"default": {}, "surge": {"updateStrategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}},
}
FAULTS = (
    *("no such image", "no such command", "crash", "crash once ready", "bad setting", "missing Secret", "missing key"),
    *("readiness port", "liveness port", "startup port", "failing init container", "crashing sidecar"),
    *("too large", "no such node", "quota too small", "selector typo", "port name", "failing migration"),
    *("wrong host", "database crashes", "database has no image"),
)
_OF_THE_DATABASE = {"database crashes": "crash", "database has no image": "no such image"}
_COMPLAINTS = (
    "fatal: dial tcp $DB_HOST:80: connect: connection refused",
    "Error: connect ECONNREFUSED $DB_HOST:80",
    'could not connect to server at \\"$DB_HOST\\", port 80',
    "ERROR the database is not ready",
    "ConnectionRefusedError: [Errno 111] Connection refused",
)


@dataclass(frozen=True)
class Liveness:
    delay: int
    period: int


@dataclass(frozen=True)
class Server:
    """A workload and its Service. Each pod answers with its version, its name and the time at which it began."""

    name: str
    kind: str = "Deployment"
    strategy: str = "default"
    replicas: int = 1
    grace: int | None = None  # None is Kubernetes' default.
    drains: bool = False  # It ignores SIGTERM, so it takes its whole grace period.
    start: int = 0  # Seconds until it listens.
    readiness: int | None = None  # The probe's period.
    liveness: Liveness | None = None
    has_startup_probe: bool = False
    min_ready: int = 0
    init: int | None = None  # Seconds.
    sidecar: str = ""  # "native", or "plain" for a second container.
    is_alone_on_its_node: bool = False
    without_database: str = ""  # What it does until that answers: "exits", "waits", or "waits in init".
    complaint: str = _COMPLAINTS[0]
    is_host_in_settings: bool = False  # Else the database's name is a variable of the template.
    settings_as: str = "variables"  # Or "files".
    fault: str = ""

    @property
    def seconds_to_stop(self):
        return (30 if self.grace is None else self.grace) if self.drains else 1

    @property
    def seconds_at_risk(self):
        """For how long after its start the kubelet may still be about to kill a container that never was alive."""
        probe = self.liveness
        return 10 + (max(probe.delay, self.start) + 4 * probe.period + self.seconds_to_stop if probe else 0)

    @property
    def seconds_to_roll(self):
        """A controller that was refused waits for up to as long again."""
        each = 2 * self.seconds_to_stop + self.start + (self.init or 0) + (self.readiness or 0) + self.min_ready + 10
        return self.replicas * each


@dataclass(frozen=True)
class Scene:
    seed: int
    deployer: str  # "kdtui", "kubectl" or "helm".
    change: str  # "install", "image", "settings", or "mend", which corrects only the settings of pods that crash.
    web: Server
    database: Server | None = None
    is_database_new: bool = False
    migration: int | None = None  # Seconds.
    quota: int | None = None  # How many pods it allows beyond those that stay.
    fault: str = ""
    outage: str = ""  # The fault that the application has before the deploy.
    settings: str = ""  # In a trial of a rollback: one of `rollbacks.SETTINGS`.

    @property
    def servers(self):
        return [self.web, self.database] if self.database else [self.web]

    @property
    def seconds(self):
        """Every tool's timeout, and the time for which the cluster is left alone."""
        return 75 + (self.migration or 0) + sum(server.seconds_to_roll for server in self.servers)

    def __str__(self):
        web = self.web
        traits = [
            f"{self.change} by {self.deployer}",
            f"{web.kind} ×{web.replicas} ({web.strategy})",
            *(["drains"] if web.drains else []),
            *(["anti-affinity"] if web.is_alone_on_its_node else []),
            *([f"quota +{self.quota}"] if self.quota is not None else []),
            *([f"{web.without_database} for a {self.database.kind}"] if self.database else []),
            *([f"after {self.outage}"] if self.outage else []),
            *([f"settings {self.settings}"] if self.settings else []),
            *(["migration"] if self.migration is not None else []),
        ]
        return f"{', '.join(traits)}: {self.fault or 'no fault'}"


def scene_of(seed):
    chance = random.Random(seed)
    fault = chance.choice(FAULTS) if seed % 2 else ""
    has_database = fault in (*_OF_THE_DATABASE, "wrong host") or chance.random() < 0.4
    change = chance.choice(["install", "image", "image", "settings", *([] if fault else ["mend"])])
    web = _server(chance, "web", "" if fault in _OF_THE_DATABASE else fault)
    if (fault, web["kind"]) == ("no such node", "DaemonSet"):  # That is how a DaemonSet is switched off on purpose.
        fault = web["fault"] = "too large"
    database = None
    if has_database:
        web |= {"without_database": chance.choice(["exits", "exits", "waits", "waits in init"])}
        web |= {"complaint": chance.choice(_COMPLAINTS), "is_host_in_settings": chance.random() < 0.4}
        database = Server(
            "db",
            *chance.choice([("Deployment", "recreate"), ("StatefulSet", "ordered")]),
            start=chance.choice([5, 20, 45]),
            readiness=chance.choice([2, 5, None]),
            fault=_OF_THE_DATABASE.get(fault, ""),
        )
        if web["without_database"] == "waits":  # Its owners would have seen to it that no probe kills it meanwhile.
            web |= {"liveness": None, "has_startup_probe": False, "readiness": web["readiness"] or 2}
    if fault in ("liveness port", "startup port"):
        web |= {"without_database": "exits" if database else ""}
        web |= {"liveness": Liveness(web["start"] + chance.choice([5, 15, 30]), chance.choice([2, 5, 10]))}
    if change == "mend" and web["kind"] != "Deployment":  # The others would not replace a pod that is not ready.
        web |= {"replicas": 1}
    # With no room to spare, only a strategy that removes a pod first can go on.
    removes_first = web["strategy"] not in ("surge", "default") or (web["kind"], web["strategy"]) == (
        "DaemonSet",
        "default",
    )
    if web["replicas"] == 1 and removes_first and chance.random() < 0.4:
        web |= {"is_alone_on_its_node": True}
    has_migration = fault == "failing migration" or (change != "mend" and chance.random() < 0.2)
    has_quota = fault == "quota too small" or chance.random() < 0.35
    return Scene(
        seed=seed,
        deployer=chance.choice(["kdtui", "kubectl", "helm"]),
        change=change,
        web=Server(**web),
        database=database,
        is_database_new=change == "install"
        or fault in _OF_THE_DATABASE
        or (change != "mend" and chance.random() < 0.6),
        migration=chance.choice([1, 10, 25]) if has_migration else None,
        quota=int(has_migration) + int(not removes_first) if has_quota else None,
        fault=fault,
        outage=chance.choice(["crash", "no such image", "", "", ""]) if change == "image" else "",
    )


def _server(chance, name, fault):
    kind = chance.choice(["Deployment", "Deployment", "Deployment", "StatefulSet", "DaemonSet"])
    start = chance.choice([0, 0, 0, 3, 3, 10, 10, 30, 30, 90])
    has_startup_probe = chance.random() < 0.3
    liveness_delay = (0 if has_startup_probe else start + 5) + chance.choice([0, 10, 20])
    return {
        "name": name,
        "kind": kind,
        "strategy": chance.choice(list(STRATEGIES[kind])),
        "replicas": 1 if kind == "DaemonSet" else chance.choice([1, 1, 2, 2, 3] if start < 30 else [1, 1, 2]),
        "grace": chance.choice([None, None, 10]),
        "drains": chance.random() < 0.4,
        "start": start,
        "readiness": chance.choice([1, 2, 5, 10, *([] if start else [None, None])]),
        "liveness": Liveness(liveness_delay, chance.choice([5, 10])) if chance.random() < 0.4 else None,
        "has_startup_probe": has_startup_probe,
        "min_ready": chance.choice([0, 0, 0, 10]),
        "init": chance.choice([None, None, 1, 8]),
        "sidecar": chance.choice(["", "", "native", "plain"]),
        "settings_as": chance.choice(["variables", "files"]),
        "fault": fault,
    }
