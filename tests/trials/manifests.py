"""A scene's objects, before its deploy (version 1) and in it (version 2)."""

from dataclasses import replace

from tests.trials.scenes import GOOD_IMAGES, PORT, STRATEGIES

RELEASE = "trial"
VERSION = "example.com/version"
_WRONG_PORT = PORT + 1
_IDLE = "sleep 86400 & wait"
_ENDS_ON_SIGTERM = "trap 'exit 0' TERM"


def manifests_of(scene, version, namespace, folder):
    """`folder` is on the node, and is where the migration leaves its mark."""
    is_new = version == 2
    documents = [_quota(scene, is_new)] if scene.quota is not None else []
    documents.append(
        _object("v1", "ConfigMap", "settings", data={"MODE": _mode(scene, is_new), "DB": "db", "TYPO": "dbase"})
    )
    migrates = is_new and scene.migration is not None
    for server in scene.servers:
        its_version = version_of(server, scene) if is_new else 1
        server = server if is_new else replace(server, fault=scene.outage if server is scene.web else "")
        pod = _pod(server, scene, its_version, folder if migrates and server.name == "web" else None)
        documents += [_service(server), _workload(server, pod, its_version if scene.change == "settings" else 0)]
    if migrates:
        documents.append(_migration(scene, folder))
    for document in documents:  # With these, Helm takes the objects for its own, and so waits for the same deploy.
        release = {"meta.helm.sh/release-name": RELEASE, "meta.helm.sh/release-namespace": namespace}
        document["metadata"]["labels"] = {"app.kubernetes.io/managed-by": "Helm"}
        document["metadata"]["annotations"] = {VERSION: str(version), **release}
    return documents


def version_of(server, scene):
    """That which its pods answer with after the deploy. A mend changes no pod, so those only begin to answer."""
    is_new = scene.is_database_new if server.name == "db" else scene.change != "mend"
    return 2 if is_new else 1


def _object(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def _mode(scene, is_new):
    is_bad = scene.fault == "bad setting" if is_new else scene.change == "mend"
    return "bad" if is_bad else "good"


def _quota(scene, is_new):
    pods = sum(server.replicas for server in scene.servers)
    allowed = pods - 1 if is_new and scene.fault == "quota too small" else pods + scene.quota
    return _object("v1", "ResourceQuota", "room", spec={"hard": {"pods": str(allowed)}})


def _service(server):
    selector = {"app": f"{server.name}b" if server.fault == "selector typo" else server.name}
    port = {"port": 80, "targetPort": "htpp" if server.fault == "port name" else "http"}
    return _object("v1", "Service", server.name, spec={"selector": selector, "ports": [port]})


def _workload(server, pod, checksum):
    labels = {"app": server.name}
    template = {"metadata": {"labels": labels, "annotations": {"checksum/settings": str(checksum)}}, "spec": pod}
    spec = {"selector": {"matchLabels": labels}, "template": template, **STRATEGIES[server.kind][server.strategy]}
    if server.kind != "DaemonSet":
        spec["replicas"] = server.replicas
    if server.min_ready:
        spec["minReadySeconds"] = server.min_ready
    return _object("apps/v1", server.kind, server.name, spec=spec)


def _container(name, script, **fields):
    return {"name": name, "image": GOOD_IMAGES[0], "command": ["sh", "-c", script], **fields}


def _shared(folder):
    """A volume and its mount."""
    volume = {"name": "shared", "hostPath": {"path": str(folder), "type": "DirectoryOrCreate"}}
    return volume, {"name": "shared", "mountPath": "/shared"}


def _migration(scene, folder):
    volume, mount = _shared(folder)
    ending = (
        "echo 'ERROR relation users exists'; exit 1" if scene.fault == "failing migration" else "touch /shared/done"
    )
    container = _container("migrate", f"sleep {scene.migration}; {ending}", volumeMounts=[mount])
    pod = {"restartPolicy": "Never", "containers": [container], "volumes": [volume]}
    return _object("batch/v1", "Job", "migrate", spec={"backoffLimit": 1, "template": {"spec": pod}})


def _pod(server, scene, version, migrated_in):
    main = _main(server, version, GOOD_IMAGES[0 if scene.change == "settings" else version - 1])
    pod = {"initContainers": list(_init_containers(server)), "containers": [main], "volumes": []}
    if server.name == "web" and server.settings_as == "files":
        pod["volumes"].append({"name": "settings", "configMap": {"name": "settings"}})
        main["volumeMounts"] = [{"name": "settings", "mountPath": "/settings"}]
    elif server.name == "web":
        main["envFrom"] = [{"configMapRef": {"name": "settings"}}]
    if migrated_in:
        volume, mount = _shared(migrated_in)
        script = f"{_ENDS_ON_SIGTERM}; until [ -e /shared/done ]; do sleep 1; done"
        pod["volumes"].append(volume)
        pod["initContainers"].append(_container("await-migration", script, volumeMounts=[mount]))
    if server.sidecar or server.fault == "crashing sidecar":
        does = "echo 'panic: no upstream is set'; exit 2" if server.fault == "crashing sidecar" else _IDLE
        sidecar = _container("proxy", f"{_ENDS_ON_SIGTERM}; {does}")
        if server.sidecar == "native":
            pod["initContainers"].insert(0, sidecar | {"restartPolicy": "Always"})
        else:
            pod["containers"].append(sidecar)
    if server.grace is not None:
        pod["terminationGracePeriodSeconds"] = server.grace
    if server.is_alone_on_its_node:
        term = {"labelSelector": {"matchLabels": {"app": server.name}}, "topologyKey": "kubernetes.io/hostname"}
        pod["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    if server.fault == "no such node":
        pod["nodeSelector"] = {"disk": "tape"}
    return {key: value for key, value in pod.items() if value != []}


def _init_containers(server):
    if server.fault == "failing init container":
        yield _container("prepare", "echo 'FATAL cannot render the templates'; exit 1")
    elif server.init is not None:
        yield _container("prepare", f"sleep {server.init}")
    if server.without_database == "waits in init":
        yield _container("await-db", f"{_ENDS_ON_SIGTERM}; {_until_the_database_answers()}", env=[_database(server)])


def _database(server):
    is_wrong = server.fault == "wrong host"
    if server.is_host_in_settings:
        key = {"name": "settings", "key": "TYPO" if is_wrong else "DB"}
        return {"name": "DB_HOST", "valueFrom": {"configMapKeyRef": key}}
    return {"name": "DB_HOST", "value": "dbase" if is_wrong else "db"}


_ASKS_THE_DATABASE = "timeout 3 wget -qO /dev/null http://$DB_HOST/ 2>/dev/null"


def _until_the_database_answers():
    return f'until {_ASKS_THE_DATABASE}; do echo "waiting for $DB_HOST:80"; sleep 2; done'


def _main(server, version, image):
    main = _container("main", _script(server), ports=[{"name": "http", "containerPort": PORT}], **_probes(server))
    main["image"] = "localhost/busybox:3" if server.fault == "no such image" else image
    main["env"] = [
        {"name": "VERSION", "value": str(version)},
        *([_database(server)] if server.without_database else []),
    ]
    if server.fault == "missing Secret":
        main["env"].append({"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "api"}}})
    if server.fault == "missing key":
        main["env"].append({"name": "SIZE", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "SIZE"}}})
    if server.fault == "no such command":
        main["command"] = ["/app/server"]
    if server.fault == "too large":
        main["resources"] = {"requests": {"cpu": "64"}}
    return main


def _script(server):
    lines = [] if server.drains else [_ENDS_ON_SIGTERM]
    lines.append("began=$(date +%s)")
    if server.name == "web":
        mode = "$(cat /settings/MODE)" if server.settings_as == "files" else "$MODE"
        lines.append(f'[ "{mode}" = good ] || {{ echo "FATAL unknown mode"; exit 1; }}')
    if server.fault == "crash":
        lines.append("echo \"NameError: name 'prize' is not defined\"; exit 1")
    if server.without_database == "exits":
        lines.append(f'{_ASKS_THE_DATABASE} || {{ echo "{server.complaint}"; exit 1; }}')
    if server.without_database == "waits":
        lines.append(_until_the_database_answers())
    lines.append(f"sleep {server.start} & wait")
    lines.append(
        f'mkdir -p /tmp/www; echo "$VERSION $HOSTNAME $began" > /tmp/www/index.html; httpd -p {PORT} -h /tmp/www'
    )
    lines.append("sleep 2; echo 'FATAL pool exhausted'; exit 1" if server.fault == "crash once ready" else _IDLE)
    return "\n".join(lines)


def _probes(server):
    def probe(name, **times):
        port = _WRONG_PORT if server.fault == f"{name} port" else PORT
        # The server does not keep a delay of 0, so Helm's would be in conflict with the deployer's.
        given = {key: seconds for key, seconds in times.items() if seconds}
        return {f"{name}Probe": {"httpGet": {"port": port}, "timeoutSeconds": 3, **given}}

    probes = {}
    if server.readiness or server.fault == "readiness port":
        probes |= probe("readiness", periodSeconds=server.readiness or 10)
    if server.liveness:
        probes |= probe("liveness", initialDelaySeconds=server.liveness.delay, periodSeconds=server.liveness.period)
    if server.has_startup_probe or server.fault == "startup port":
        probes |= probe("startup", periodSeconds=2, failureThreshold=server.start // 2 + 8)
    return probes
