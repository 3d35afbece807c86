"""One object in full: puts the sections in their order."""

from collections.abc import Callable, Iterable, Iterator

from rich.text import Text

from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.objects import Ref
from kdtui.ui.tree.details import nodes, routes, scaling, schedules, services, storage
from kdtui.ui.tree.details.containers import containers
from kdtui.ui.tree.details.events import events
from kdtui.ui.tree.details.subject import Subject
from kdtui.ui.tree.details.summary import children, conditions, headline, summary
from kdtui.ui.widgets.styles import plain

Family = Callable[[Subject], Iterator[Text]]

_FAMILIES: dict[kinds.Kind, Family] = {
    kinds.SERVICE: services.service,
    kinds.INGRESS: routes.ingress,
    kinds.AUTOSCALER: scaling.autoscaler,
    kinds.CLAIM: storage.claim,
    kinds.CONFIG_MAP: storage.keys,
    kinds.CRON_JOB: schedules.cron_job,
    kinds.NODE: nodes.node,
}


def describe(subject: Subject, neighbours: Iterable[Text]) -> Iterator[Text]:
    ref = subject.node.ref
    family = _family_of(ref)
    # With no spec at hand, a family would tell its defaults as if they were facts.
    is_known = subject.resource.spec is not None or subject.answers.document is not None
    yield headline(subject.node)
    if problem := subject.answers.document_problem:
        yield plain(f"  It cannot be read in full: {problem}", "progressing")
    yield from summary(subject)
    yield from neighbours
    if family and is_known:
        yield from family(subject)
    # These families list what is below them in their own way.
    if not ref.is_a(kinds.CRON_JOB, kinds.SERVICE):
        yield from children(subject)
    yield from containers(subject)
    yield from conditions(subject)
    yield from events(subject)


def _family_of(ref: Ref) -> Family | None:
    if ref.kind in kinds.ROUTES:
        return routes.route
    return next((family for kind, family in _FAMILIES.items() if ref.is_a(kind)), None)
