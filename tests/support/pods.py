"""Pods in each state that kubectl prints differently."""

import msgspec

from kdtui.model.kubernetes.pod import Pod

WHEN = "2026-03-14T12:00:00Z"
RUNNING = {"running": {"startedAt": WHEN}}


def waiting(reason, message=""):
    return {"waiting": {"reason": reason, "message": message}}


def ended(code, reason="", **fields):
    return {"terminated": {"exitCode": code, "reason": reason, "startedAt": WHEN, "finishedAt": WHEN, **fields}}


def container(state, restarts=0, *, ready=None, last=None, sidecar=False):
    running = "running" in state
    status = {"state": state, "lastState": last or {}, "restartCount": restarts, "started": running}
    return status | {"ready": running if ready is None else ready, "image": "x", "imageID": "", "sidecar": sidecar}


def document(*regular, init=(), phase="Running", true=(), deleting=False, **status):
    spec = {}
    for key, statuses in (("container", regular), ("initContainer", init)):
        named = [each | {"name": f"{key[0]}{index}"} for index, each in enumerate(statuses)]
        policies = [{"restartPolicy": "Always"} if each.pop("sidecar") else {} for each in named]
        spec[f"{key}s"] = [
            {"name": it["name"], "image": "app:1", **more} for it, more in zip(named, policies, strict=True)
        ]
        status[f"{key}Statuses"] = named
    status.setdefault("conditions", [{"type": name, "status": "True"} for name in true])
    metadata = {"name": "pod", "creationTimestamp": WHEN} | ({"deletionTimestamp": WHEN} if deleting else {})
    return {"metadata": metadata, "spec": spec, "status": {"phase": phase, **status}}


def pod(*regular, **fields):
    return msgspec.convert(document(*regular, **fields), Pod)


UP, DONE, NOT_YET = container(RUNNING), container(ended(0, "Completed")), container(waiting("PodInitializing"))
SIDECAR = container(RUNNING, 2, sidecar=True)
GATED = [{"type": "PodScheduled", "status": "False", "reason": "SchedulingGated"}]

# Each is also put to a real API server, whose answer must be the same.
COLUMN_CASES = {
    "running": (document(UP, true=["Ready"]), "Running 1/1 0"),
    "not-ready": (document(UP, container(RUNNING, 1, ready=False)), "Running 1/2 1"),
    "creating": (document(container(waiting("ContainerCreating")), phase="Pending"), "ContainerCreating 0/1 0"),
    "first-reason-wins": (document(container(waiting("CrashLoopBackOff"), 4), container(ended(1, "Error"), 1)), "CrashLoopBackOff 0/2 5"),
    "exit-code": (document(container(ended(3))), "ExitCode:3 0/1 0"),
    "signal": (document(container(ended(137, signal=9))), "Signal:9 0/1 0"),
    "completed": (document(DONE, phase="Succeeded"), "Completed 0/1 0"),
    "one-done-ready": (document(DONE, UP, true=["Ready"]), "Running 1/2 0"),
    "one-done-unready": (document(DONE, UP), "NotReady 1/2 0"),
    "one-done-one-failed": (document(DONE, container(ended(1, "Error")), phase="Failed"), "Completed 0/2 0"),
    "evicted": (document(container({}), phase="Failed", reason="Evicted"), "Evicted 0/1 0"),
    "gated": (document(container({}), phase="Pending", conditions=GATED), "SchedulingGated 0/1 0"),
    "init-running": (document(NOT_YET, init=[DONE, UP], phase="Pending"), "Init:1/2 0/1 0"),
    "init-waiting": (document(NOT_YET, init=[NOT_YET], phase="Pending"), "Init:0/1 0/1 0"),
    "init-failed": (document(NOT_YET, init=[container(ended(2), 3)], phase="Pending"), "Init:ExitCode:2 0/1 3"),
    "init-looping": (document(NOT_YET, init=[container(waiting("CrashLoopBackOff"), 3)], phase="Pending"), "Init:CrashLoopBackOff 0/1 3"),
    "init-restarts-forgotten": (document(UP, init=[container(ended(0), 3)]), "Running 1/1 0"),
    "sidecar": (document(UP, init=[DONE, SIDECAR], true=["Initialized", "Ready"]), "Running 2/2 2"),
    "sidecar-looping": (document(UP, init=[container(waiting("CrashLoopBackOff"), 1, sidecar=True)], true=["Initialized"]), "Init:CrashLoopBackOff 1/2 1"),
    "terminating": (document(UP, deleting=True), "Terminating 1/1 0"),
    "deleting-finished": (document(DONE, phase="Succeeded", deleting=True), "Completed 0/1 0"),
    "node-lost": (document(UP, deleting=True, reason="NodeLost"), "Unknown 1/1 0"),
}  # fmt: skip
