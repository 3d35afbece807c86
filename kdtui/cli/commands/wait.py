"""`kdtui wait`: waits, and explains a failure."""

from argparse import Namespace

from kdtui.cli.headless import missing_namespaces, tell_of_missing_features
from kdtui.cli.session_options import session_options
from kdtui.cli.waiting.report import Report
from kdtui.cli.waiting.wait import Wait, terms_of
from kdtui.model.errors import InputError
from kdtui.model.kubernetes.template import runs_pods
from kdtui.model.operations.applied import Manifest
from kdtui.session.options import SessionOptions
from kdtui.session.session import Session


def run(arguments: Namespace) -> int:
    report = Report("wait", arguments.output, arguments.summary)
    return report.around(lambda: _options(arguments), lambda session: _wait(session, arguments, report))


def _options(arguments: Namespace) -> SessionOptions:
    terms_of(arguments)  # A mistake in a flag is told before any in a file.
    options = session_options(arguments)
    if not (options.targets or arguments.filename):
        raise InputError("Say what to wait for, as in: kdtui wait deploy/web")
    return options


async def _wait(session: Session, arguments: Namespace, report: Report) -> int:
    terms = terms_of(arguments)
    specs = session.workspace.specs
    if terms.goal == "applied" and not any(spec.objects for spec in specs):
        raise InputError("--for applied compares with manifests. Name them with -f or -k.")
    for place in session.engine.places if terms.rolls_back else ():
        session.workspace.check_writable(place.context)
    if any(spec.release for spec in specs):  # A kind that cannot be listed may hide part of it.
        tell_of_missing_features(session, report.notice)
    if terms.timeout:
        session.engine.follow_configuration()
    wait = Wait(session.engine, terms, report)
    code = await wait.run(manifests=await _manifests_to_compare(session, terms.goal))
    # Only now, since the deploy may be what makes a namespace. One that went during the wait was no typo.
    missing = await missing_namespaces(session, known=wait.namespaces_seen)
    for message in missing:
        report.failure(message)
    if not (code or missing):
        wait.tell_of_success()
    return code or int(bool(missing))


async def _manifests_to_compare(session: Session, goal: str) -> dict[str, list[Manifest]]:
    """`--for ready` only says that a workload differs, so it reads nothing else."""
    workspace = session.workspace
    if goal not in ("applied", "ready") or session.player:
        return {}
    names = (spec.name for spec in workspace.specs if spec.manifests and not spec.disabled and not spec.flaw)
    manifests = {name: await workspace.manifests(name, is_launch=True) for name in names}
    if goal == "applied":
        return manifests
    return {name: [each for each in own if runs_pods(each.document)] for name, own in manifests.items()}
