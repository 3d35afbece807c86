"""`kdtui apply`: a server-side apply."""

from argparse import Namespace

from kdtui.cli.headless import run_headless
from kdtui.cli.output.streams import notice, show
from kdtui.cli.session_options import session_options
from kdtui.cli.waiting.wait import terms_of, wait
from kdtui.model.applied import Applied, Outcome
from kdtui.model.errors import InputError
from kdtui.model.spec import Spec
from kdtui.model.text import printable
from kdtui.session.session import Session


def run(arguments: Namespace) -> int:
    terms = terms_of(arguments)
    if arguments.dry_run and arguments.wait:
        raise InputError("A dry run changes nothing, so there is nothing to --wait for.")

    async def command(session: Session) -> int:
        session.engine.set_specs([])  # A wait must start from what the apply leaves, not from what was there before.
        specs = [spec for spec in session.workspace.specs if spec.manifests]
        code = await _apply(session, specs, dry_run=arguments.dry_run, force=arguments.force_conflicts)
        if code or not arguments.wait:
            return code
        session.engine.set_specs(specs)
        return await wait(session.engine, terms)

    return run_headless(session_options(arguments), command)


async def _apply(session: Session, specs: list[Spec], *, dry_run: bool, force: bool) -> int:
    workspace = session.workspace
    if not dry_run:
        workspace.check_writable()
    documents = [document for spec in specs for document in await workspace.documents(spec.name)]
    if not documents:
        raise InputError("These are Tilt's own objects, which are not applied to a cluster. Watch them with kdtui -f.")
    where = Spec(name="", context=workspace.context, namespace=workspace.namespace)
    code = 0
    async for applied in session.engine.apply(where, documents, dry_run=dry_run, force=force):
        _report(applied, dry_run=dry_run)
        code = max(code, applied.exit_code)
    return code


def _report(applied: Applied, *, dry_run: bool) -> None:
    if applied.outcome is Outcome.FAILED:
        advice = "\nPass --force-conflicts to take these fields over." if applied.conflict else ""
        notice(f"{applied.ref} was not applied: {applied.error}{advice}")
    else:
        where = f" in {applied.ref.namespace}" if applied.ref.namespace else ""
        show(printable(f"{applied.ref} {applied.outcome}{where}{' (dry run)' if dry_run else ''}"))
