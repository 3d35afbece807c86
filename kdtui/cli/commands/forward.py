"""`kdtui forward`: port-forwards that survive redeploys."""

from argparse import Namespace

from msgspec.structs import replace

from kdtui.cli.headless import first_sync, run_headless, tell_of_missing_features
from kdtui.cli.output.writer import Writer, until_interrupted
from kdtui.cli.session_options import session_options
from kdtui.discovery.engine import Engine
from kdtui.model.errors import InputError
from kdtui.model.events import Event, Forwarded, Settled
from kdtui.model.forward import Forward, ForwardStatus, bracketed, clashing_ports
from kdtui.model.routing import route
from kdtui.session.options import SessionOptions
from kdtui.session.session import Session
from kdtui.session.whereabouts import left_behind, place_name


def run(arguments: Namespace) -> int:
    options = session_options(arguments)
    if options.more_namespaces:
        raise InputError("A port leads to one namespace. Name just one with -n.")
    target_is_a_flag = options.targets.has_flags
    words, ports = ([], arguments.targets) if target_is_a_flag else (arguments.targets[:1], arguments.targets[1:])
    forwards = _parse(ports)
    if not (target_is_a_flag or words):
        words = _specs_with_forwards(options)
        if arguments.all_namespaces:  # It has only chosen the specs. Each forward leads to its spec's own namespace.
            options = replace(options, namespace=None)
    targets = replace(options.targets, words=tuple(words))
    options = replace(options, targets=targets, forward_addresses=tuple(arguments.address))
    writer = Writer()

    async def command(session: Session) -> int:
        _start(session, forwards)
        tell_of_missing_features(session, writer.notice)
        return await writer.run(_serve(session, writer))

    return run_headless(options, command, writer.notice)


def _specs_with_forwards(options: SessionOptions) -> list[str]:
    """The names of the saved specs that have a forward, among those that the dashboard would show."""
    workspace = Session(replace(options, is_dashboard=True, record=None)).workspace
    names = [
        spec.name for spec in workspace.specs if spec.forwards and not spec.disabled and workspace.saved(spec.name)
    ]
    if not names:
        where = " there" if options.namespace or options.context else ""
        raise InputError(
            f"No saved spec{where} has a forward. Say what to forward, as in: kdtui forward deploy/web 8080:80"
        )
    return names


def _parse(ports: list[str]) -> tuple[Forward, ...]:
    forwards = tuple(map(Forward.parse, ports))
    if any(forward.is_exposed for forward in forwards):
        raise InputError("To listen beyond this machine, use --address.")
    if port := next(clashing_ports(forwards), None):
        raise InputError(f"Local port {port} is used twice.")
    return forwards


def _start(session: Session, forwards: tuple[Forward, ...]) -> None:
    """The forwards on the command line take the place of a saved spec's own."""
    specs = session.workspace.specs
    if specs and all(spec.disabled for spec in specs):
        raise InputError(f"{specs[0].name} is disabled.")
    if not forwards:
        if not any(spec.forwards for spec in specs):
            raise InputError("Name a port, as in 8080:80, 8080:http, or :80 for any free local port.")
        return
    if len(specs) != 1:
        raise InputError("Ports can be forwarded to only one target at a time.")
    [spec] = specs
    for own in session.engine.forwards.statuses:
        session.engine.forwards.stop(own)
    for forward in forwards:
        session.engine.forwards.start(spec, session.place(spec.context, spec.namespace), forward)


async def _serve(session: Session, writer: Writer) -> int:
    engine = session.engine
    code = await first_sync(session, writer.notice)
    if code > 1:
        return code
    flaws = [_flaw(engine, status) for status in engine.forwards.statuses]
    if all(flaws):
        raise InputError("\n".join(flaws))
    reporter = _Reporter(engine, writer)
    for status in engine.forwards.statuses:  # What has come to pass while the pods were being listed.
        reporter.report(status)
    session.events.subscribe(reporter.heard)
    return await until_interrupted()


def _flaw(engine: Engine, status: ForwardStatus) -> str:
    """Why the forward can never work, if the pods show that."""
    try:
        if spec := engine.status(status.spec):
            route(spec, status.forward)
    except InputError as error:
        return str(error)
    return ""


class _Reporter:
    def __init__(self, engine: Engine, writer: Writer) -> None:
        self._engine = engine
        self._left_behind: list[str] = []
        self._writer = writer
        self._reported: dict[tuple[str, Forward], ForwardStatus] = {}

    def heard(self, event: Event) -> None:
        if isinstance(event, Forwarded):
            self.report(event.status)
        elif isinstance(event, Settled):
            self._tell_of_moved_specs()

    def _tell_of_moved_specs(self) -> None:
        messages = [
            f"{status.port or status.forward} stays in {place_name(status.place)}, where it was started. "
            f"To follow {status.spec}, start kdtui again."
            for status in left_behind(self._engine)
        ]
        for message in messages:
            if message not in self._left_behind:
                self._writer.notice(message)
        self._left_behind = messages

    def report(self, now: ForwardStatus) -> None:
        key = (now.spec, now.forward)
        before = self._reported.get(key) or ForwardStatus(spec=now.spec, place=now.place, forward=now.forward)
        self._reported[key] = now
        has_just_bound = now.addresses and not before.addresses
        if has_just_bound:
            remote = now.forward.remote or "the default port"
            for address in now.addresses:
                self._writer.show(f"Forwarding from {bracketed(address)}:{now.port} -> {remote}")
        name = now.port or now.forward.local or now.forward
        if now.error and now.error != before.error:
            self._writer.notice(f"{name}: {now.error}")
        if has_just_bound or (now.addresses and now.pod != before.pod):
            whither = f"leads to {now.pod}:{now.pod_port}" if now.pod else "waits for a ready pod"
            self._writer.notice(f"{name} {whither}")
