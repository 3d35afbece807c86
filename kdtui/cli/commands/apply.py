"""`kdtui apply`: a server-side apply."""

import asyncio
from argparse import Namespace
from contextlib import suppress

from msgspec.structs import replace

from kdtui.cli.session_options import session_options
from kdtui.cli.waiting.report import Report
from kdtui.cli.waiting.wait import Wait, terms_of
from kdtui.discovery.interruption import Interrupted
from kdtui.model.documents import diff_lines
from kdtui.model.errors import InputError
from kdtui.model.operations.applied import Applied, Manifest, Mode, Outcome, by_shared_error, some_of
from kdtui.model.spec import ALL_NAMESPACES, Spec
from kdtui.session.options import SessionOptions
from kdtui.session.session import Session

_SYNC_SECONDS = 30  # A watch that hangs must not keep the deploy from going out.


def run(arguments: Namespace) -> int:
    command = "apply --dry-run" if arguments.dry_run else "apply"
    report = Report(command, arguments.output, arguments.summary, with_diff=arguments.diff)
    return report.around(lambda: _options(arguments), lambda session: _run(session, arguments, report))


def _options(arguments: Namespace) -> SessionOptions:
    terms_of(arguments)  # A mistake in a flag is told before any in a file.
    if not (arguments.filename or arguments.kustomize):
        raise InputError("Say what to apply, with -f PATH or -k DIR.")
    if arguments.rollback and not arguments.wait:
        raise InputError("--rollback goes with --wait.")
    if arguments.soak and not arguments.wait:
        raise InputError("--soak goes with --wait.")
    if arguments.dry_run and arguments.wait:
        raise InputError("A dry run changes nothing, so there is nothing to --wait for.")
    options = session_options(arguments)
    if options.more_namespaces:
        raise InputError("An apply goes to one namespace at a time.")
    return replace(options, checks_namespaces=False)  # The apply does, knowing which kinds have one.


async def _run(session: Session, arguments: Namespace, report: Report) -> int:
    engine = session.engine
    if not arguments.dry_run:
        session.workspace.check_writable(session.place().context)
    if not arguments.wait:
        if not arguments.record:
            engine.set_specs([])  # A role that may apply need not be allowed to watch.
        return await _apply(session, arguments, report)
    # Before the first request, or a quick Job could be gone again unseen.
    wait = Wait(engine, terms_of(arguments), report)
    try:
        with suppress(TimeoutError):
            async with engine.interruption.cuts_short(), asyncio.timeout(_SYNC_SECONDS):
                await engine.synced.wait()
                await wait.look_before_the_apply()
        refusal_code = await _apply(session, arguments, report)
    except Interrupted:
        report.statuses = engine.statuses()
        raise
    if not any(applied.went_through for applied in report.applied):
        return refusal_code
    code = await wait.run(report.applied)
    if not code:
        wait.tell_of_success()
    return refusal_code or code


async def _manifests(session: Session) -> list[Manifest]:
    workspace = session.workspace
    names = [spec.name for spec in workspace.specs if spec.manifests]
    manifests = [manifest for name in names for manifest in await workspace.manifests(name, is_launch=True)]
    if not manifests:
        raise InputError("These are Tilt's own objects, which are not applied to a cluster. Watch them with kdtui -f.")
    return manifests


async def _apply(session: Session, arguments: Namespace, report: Report) -> int:
    namespace = session.workspace.namespace
    where = Spec(name="", context=session.workspace.context, namespace=namespace)
    only_in = namespace if namespace and namespace != ALL_NAMESPACES else ""
    mode = Mode(dry_run=arguments.dry_run, force=arguments.force_conflicts, only_in=only_in)
    async for applied in session.engine.apply(where, await _manifests(session), mode):
        if applied.outcome is Outcome.SKIPPED:
            report.notice(f"{applied.origin}: {applied.ref} is skipped. {applied.warnings[0]}")
            continue
        report.applied.append(applied)
        _tell(applied, report, dry_run=arguments.dry_run)
        if arguments.diff:
            report.show(*diff_lines(applied.before, applied.after))
    for error, failed in by_shared_error(report.applied).items():
        report.failure(f"{some_of(failed)} not applied: {error}")
    code = max((applied.exit_code for applied in report.applied), default=0)
    if code:
        session.engine.interruption.check()
    return code


def _tell(applied: Applied, report: Report, *, dry_run: bool) -> None:
    if applied.outcome is not Outcome.FAILED:
        where = f" in {applied.ref.namespace}" if applied.ref.namespace else ""
        report.show(f"{applied.ref} {applied.outcome}{where}{' (dry run)' if dry_run else ''}")
    elif not applied.is_error_shared:
        message = f"{applied.origin}: {applied.ref} was {applied.failure}: {applied.error}"
        if applied.conflict:
            message += "\nDrop these fields from the manifest, or pass --force-conflicts to take them over."
        report.failure(message)
    if applied.unchecked:
        report.notice(f"{applied.origin}: {applied.ref} was not checked by the server, because {applied.unchecked}.")
    for warning in applied.warnings:
        report.notice(f"{applied.origin}: {applied.ref}: warning: {warning}")
