"""Reads what is not watched: single objects, such as owners, nodes and Secrets, and lists that are needed only once."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Hashable

import msgspec
from msgspec import Struct

from kdtui.cluster.errors import ClusterError, Forbidden, NotFound, NotSaved, Rejected
from kdtui.cluster.protocol import Query
from kdtui.discovery.backoff import despite_throttling
from kdtui.discovery.runtime import ClusterRuntime
from kdtui.discovery.watches.related_objects import obstacle_of
from kdtui.model.health.lookup import ABSENT, Absent, Obstacle, Unknown, Written
from kdtui.model.kubernetes import kinds
from kdtui.model.kubernetes.json_values import Document, mapping
from kdtui.model.kubernetes.kinds import Kind
from kdtui.model.kubernetes.objects import Object, Resource, last_write
from kdtui.model.kubernetes.pod import Pod
from kdtui.model.kubernetes.template import needs_of
from kdtui.model.time import sleep
from kdtui.model.tree import Entry, Presence

SECONDS_DENIED = 60  # For so long, one denial answers for all objects of a kind and namespace.
_AT_ONCE = 4  # Of one kind, like the next. So the Secrets of a hint never hold up the node of a fault.
_MOST_KEPT = 200
_SECONDS_IF_IN_DOUBT = 10  # It is absent and may be about to be made, or the request has failed.
_SECONDS_BY_KIND = {kinds.NODE: 30}
_SECONDS_OTHERWISE = 120
_SECONDS_IF_REFUSED = 600
_SECONDS_FRESH = 3
_SHAPES: dict[Kind, type[Object]] = {kinds.NODE: Resource, kinds.POD: Pod}  # Of the others, only the metadata.


class Question(Struct, frozen=True):
    kind: Kind
    namespace: str
    name: str


class Answer(Struct, frozen=True):
    found: Entry | Absent | Unknown
    written: Written = Written()


class OnDemandReads:
    def __init__(
        self, runtime: ClusterRuntime, is_asked: Callable[[Hashable], bool], answered: Callable[[Question], None]
    ) -> None:
        self._runtime = runtime
        self._is_asked = is_asked
        self._answered = answered
        self._answers: dict[Kind, dict[Question, Answer]] = defaultdict(dict)
        self._askings: dict[Question, asyncio.Task[None]] = {}
        self._turns: dict[Kind, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(_AT_ONCE))
        self._first_read = asyncio.Lock()
        self._allowed: set[Query] = set()
        self._denied: dict[Query, Forbidden] = {}

    async def read(self, query: Query, name: str) -> Document | None:
        """None if there is no such object. Raises `ClusterError`. The first goes alone, since it may be denied."""
        if query not in self._allowed:
            async with self._first_read:
                if query not in self._allowed:
                    return await self._request(query, name)
        async with self._turns[query.kind]:
            return await self._request(query, name)

    def answer(self, question: Question) -> Answer:
        """As last read. It starts no read."""
        answers = self._answers.get(question.kind, {})
        obstacle = Obstacle.TOO_MANY if len(answers) >= _MOST_KEPT else Obstacle.LATE
        return answers.get(question) or _unknown(question, obstacle)

    def keep_asking(self, question: Question) -> None:
        """Reads the object now and then, for as long as a judge asks for it."""
        answers = self._answers[question.kind]
        if question not in answers and len(answers) < _MOST_KEPT:
            self._start(question)

    def read_again(self) -> None:
        """Each answer about what an apply can change is unknown until it has been read anew."""
        for question in [each for each in self._askings if each.kind != kinds.NODE]:
            self._askings[question].cancel()
            self._start(question)
            self._answered(question)

    def _start(self, question: Question) -> None:
        self._answers[question.kind][question] = _unknown(question, Obstacle.LATE)
        self._askings[question] = self._runtime.tasks.spawn(
            self._keep_asking(question), f"reading a {question.kind.name}"
        )

    async def _keep_asking(self, question: Question) -> None:
        answers = self._answers[question.kind]
        while self._is_asked(question):
            answer = await self._ask(question)
            if answer != answers[question]:
                answers[question] = answer
                self._answered(question)
            await sleep(self._runtime.timers, _seconds_until_the_next_read(question, answer))
        del answers[question], self._askings[question]

    async def _ask(self, question: Question) -> Answer:
        query = Query(question.kind, question.namespace, _SHAPES.get(question.kind, Object))
        try:
            document = await self.read(query, question.name)
            if document is None:
                return Answer(ABSENT)
            subject = msgspec.convert(document, query.shape)
        except ClusterError as error:
            return _unknown(question, obstacle_of(error))
        except msgspec.ValidationError:
            return _unknown(question, Obstacle.FAILING)
        return Answer(Entry(subject.ref(query.kind), Presence.FETCHED, subject), _written(subject, document))

    async def _request(self, query: Query, name: str) -> Document | None:
        if denial := self._denied.get(query):
            raise Forbidden(str(denial))
        try:
            document: Document | None = await despite_throttling(self._runtime.cluster.read, query, name)
        except NotFound:
            document = None
        except NotSaved:  # A recording may well have others of the kind.
            raise
        except Forbidden as error:
            self._denied[query] = error
            asyncio.get_running_loop().call_later(SECONDS_DENIED, self._denied.pop, query, None)
            raise
        self._allowed.add(query)
        return document


class RecentLists:
    """One answer serves for a moment, since a deploy may roll out hundreds of workloads at once."""

    def __init__(self, runtime: ClusterRuntime) -> None:
        self._runtime = runtime
        self._one_at_a_time = asyncio.Lock()
        self._answers: dict[Query, list[Document] | ClusterError] = {}

    async def of(self, query: Query) -> list[Document]:
        """Raises `ClusterError`."""
        async with self._one_at_a_time:
            if query not in self._answers:
                try:
                    self._answers[query] = await despite_throttling(self._runtime.cluster.documents, query)
                except (Forbidden, NotFound, Rejected) as refusal:
                    self._answers[query] = refusal
                self._runtime.timers.call_later(_SECONDS_FRESH, lambda: self._answers.pop(query))
            answer = self._answers[query]
        if isinstance(answer, ClusterError):
            raise answer
        return answer


def _written(subject: Object, document: Document) -> Written:
    created = subject.metadata.created
    changed = last_write(document["metadata"].get("managedFields"), created)
    return Written(created, changed, needs_of(mapping(document.get("spec"))))


def _unknown(question: Question, obstacle: Obstacle) -> Answer:
    unknown = Unknown(question.kind.plural, obstacle, may_hide_a_fault=False)
    return Answer(unknown, Written(is_denied=obstacle is Obstacle.DENIED))


def _seconds_until_the_next_read(question: Question, answer: Answer) -> float:
    if isinstance(answer.found, Entry):
        return _SECONDS_BY_KIND.get(question.kind, _SECONDS_OTHERWISE)
    is_refused = isinstance(answer.found, Unknown) and not answer.found.obstacle.may_pass
    return _SECONDS_IF_REFUSED if is_refused else _SECONDS_IF_IN_DOUBT
