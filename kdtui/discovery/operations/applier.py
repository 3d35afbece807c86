"""Server-side apply: the one thing that kdtui does to a cluster. It never deletes."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from msgspec.structs import replace

from kdtui.cluster.errors import ClusterError, Conflict, Forbidden, NotFound, Rejected
from kdtui.cluster.protocol import Cluster, Query
from kdtui.model.applied import Applied, Outcome
from kdtui.model.errors import InputError
from kdtui.model.kinds import Kind
from kdtui.model.objects import Document, Ref, Resource
from kdtui.model.redaction import comparable, scrubbed
from kdtui.model.template import template_of

_DEFINITION = "CustomResourceDefinition"
_FIRST = ("Namespace", _DEFINITION)
_DEFINITION_SECONDS = 30


class Applier:
    def __init__(self, cluster: Cluster, namespace: str, *, dry_run: bool, force: bool) -> None:
        """`namespace` is for the objects that name none."""
        self._cluster = cluster
        self._namespace = namespace
        self._dry_run = dry_run
        self._force = force
        self._served: Sequence[Kind] = ()

    async def apply(self, documents: Sequence[Document]) -> AsyncIterator[Applied]:
        """Namespaces and definitions go first. An object that is refused does not stop the others."""
        self._served = await self._cluster.kinds()
        new_kinds = {_defines(document) for document in documents if document["kind"] == _DEFINITION}
        new_namespaces = {document["metadata"]["name"] for document in documents if document["kind"] == "Namespace"}
        for document in sorted(documents, key=_rank):
            metadata = document["metadata"]
            namespace = metadata.get("namespace") or self._namespace
            ref = Ref(document["apiVersion"], document["kind"], namespace, metadata["name"])
            kind_is_new = (ref.group, ref.kind) in new_kinds
            try:
                kind = await self._kind(ref, wait=kind_is_new and not self._dry_run)
                yield await self._apply_one(ref, document, kind)
            except (NotFound, Rejected, Forbidden) as error:
                needs_what_is_new = isinstance(error, NotFound) and (kind_is_new or namespace in new_namespaces)
                if self._dry_run and needs_what_is_new:  # A dry run has not really made it, so the server cannot check.
                    yield Applied(ref, Outcome.CREATED, *comparable(None, document))
                else:
                    yield _failure(ref, document, error)

    async def _kind(self, ref: Ref, *, wait: bool) -> Kind:
        """With `wait`, a definition that has just been applied gets time to be served."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + (_DEFINITION_SECONDS if wait else 0)
        while True:
            for kind in self._served:
                if (kind.api_version, kind.name) == (ref.api_version, ref.kind):
                    return kind
            if loop.time() >= deadline:
                raise NotFound(f"The cluster has no kind {ref.kind} in {ref.api_version}. Check that, or add its CRD.")
            await asyncio.sleep(0.2)
            self._served = await self._cluster.kinds()

    async def _apply_one(self, ref: Ref, document: Document, kind: Kind) -> Applied:
        namespace = kind.scope(ref.namespace)
        outcome = Outcome.CONFIGURED
        before = None
        try:
            before = await self._cluster.read(Query(kind, namespace, Resource), ref.name)
        except NotFound:
            outcome = Outcome.CREATED
        except Forbidden:
            pass  # A role may write Secrets without being allowed to read them.
        after = await self._cluster.apply(kind, _placed(document, namespace), dry_run=self._dry_run, force=self._force)
        old, new = comparable(before, after)
        ref = replace(ref, namespace=namespace, uid=after["metadata"].get("uid", ""))
        return Applied(
            ref,
            Outcome.UNCHANGED if old == new else outcome,
            old,
            new,
            generation=after["metadata"].get("generation"),
            template=template_of(after.get("spec")),
        )


def _rank(document: Document) -> int:
    return _FIRST.index(document["kind"]) if document["kind"] in _FIRST else len(_FIRST)


def _placed(document: Document, namespace: str) -> Document:
    """An empty `namespace` is that of a cluster-scoped object, which must name none."""
    metadata = {key: value for key, value in document["metadata"].items() if key != "namespace"}
    if namespace:
        metadata["namespace"] = namespace
    return {**document, "metadata": metadata}


def _defines(definition: Document) -> tuple[str, str]:
    """A group and a kind."""
    resource = Resource(spec=definition.get("spec"))
    return str(resource.get("spec.group")), str(resource.get("spec.names.kind"))


def _failure(ref: Ref, document: Document, error: ClusterError) -> Applied:
    failed = Applied(ref, Outcome.FAILED, error=scrubbed(str(error), document), exit_code=error.exit_code)
    if isinstance(error, Conflict):
        return replace(failed, conflict=True)
    manifest_is_wrong = isinstance(error, Rejected | NotFound)
    return replace(failed, exit_code=InputError.exit_code) if manifest_is_wrong else failed
