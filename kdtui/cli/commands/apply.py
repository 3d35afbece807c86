"""`kdtui apply`: a server-side apply."""

from argparse import Namespace

from kdtui.cli.commands.wait import terms_of, wait
from kdtui.cli.output.streams import notice, show
from kdtui.cli.session import Session, open_session
from kdtui.discovery.waiter import Terms
from kdtui.model.applied import Outcome
from kdtui.model.errors import InputError
from kdtui.model.spec import Spec
from kdtui.model.text import printable


def run(arguments: Namespace) -> int:
    terms = terms_of(arguments)
    if arguments.dry_run and arguments.wait:
        raise InputError("A dry run changes nothing, so there is nothing to --wait for.")
    session = open_session(arguments)
    if session.workspace.readonly and not arguments.dry_run:
        raise InputError(session.workspace.why_readonly)
    session.engine.set_specs([])  # A wait must start from what the apply leaves, not from what was there before.
    return session.run(lambda: _apply(session, arguments, terms))


async def _apply(session: Session, arguments: Namespace, terms: Terms) -> int:
    workspace, code = session.workspace, 0
    specs = [spec for spec in workspace.specs if spec.manifests]
    if not (documents := [document for spec in specs for document in workspace.documents(spec.name)]):
        raise InputError("These are Tilt's own objects, which are not applied to a cluster. Watch them with kdtui -f.")
    place = Spec(name="", context=workspace.context, namespace=workspace.namespace)
    caveat = " (dry run)" if arguments.dry_run else ""
    results = session.engine.apply(place, documents, dry_run=arguments.dry_run, force=arguments.force_conflicts)
    async for applied in results:
        if applied.outcome is Outcome.FAILED:
            advice = "\nPass --force-conflicts to take these fields over." if applied.conflict else ""
            notice(f"{applied.ref} was not applied: {applied.error}{advice}")
            code = max(code, applied.exit_code)
        else:
            where = f" in {applied.ref.namespace}" if applied.ref.namespace else ""
            show(printable(f"{applied.ref} {applied.outcome}{where}{caveat}"))
    if code or not arguments.wait:
        return code
    session.engine.set_specs(specs)
    return await wait(session.engine, terms)
