"""Server-side apply: the one thing that kdtui does to a cluster. It never deletes."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from kdtui.cluster.errors import ClusterError, Conflict, Forbidden, NotFound, Rejected
from kdtui.cluster.protocol import Cluster, Query
from kdtui.model.applied import Applied, Outcome
from kdtui.model.errors import InputError
from kdtui.model.kinds import Kind
from kdtui.model.objects import Document, Ref, Resource
from kdtui.model.redaction import comparable, scrubbed

_DEFINITION = "CustomResourceDefinition"
_FIRST = ("Namespace", _DEFINITION)
_DEFINITION_SECONDS = 30


class Applier(Struct):
    cluster: Cluster
    namespace: str  # For objects that name none.
    dry_run: bool = False
    force: bool = False
    _served: Sequence[Kind] = ()

    async def apply(self, documents: Sequence[Document]) -> AsyncIterator[Applied]:
        """Namespaces and definitions go first. An object that is refused does not stop the others."""
        self._served = await self.cluster.kinds()
        ordered = sorted(documents, key=lambda it: _FIRST.index(it["kind"]) if it["kind"] in _FIRST else len(_FIRST))
        defined = {_defines(document) for document in documents if document["kind"] == _DEFINITION}
        namespaces = {document["metadata"]["name"] for document in documents if document["kind"] == "Namespace"}
        for document in ordered:
            metadata = document["metadata"]
            namespace = metadata.get("namespace") or self.namespace
            ref = Ref(document["apiVersion"], document["kind"], namespace, metadata["name"])
            awaited = (ref.group, ref.kind) in defined
            try:
                yield await self._one(ref, document, await self._kind(ref, wait=awaited and not self.dry_run))
            except (NotFound, Rejected, Forbidden) as error:
                if self.dry_run and isinstance(error, NotFound) and (awaited or ref.namespace in namespaces):
                    # It needs something that this dry run has not really made, so the server cannot check it.
                    yield Applied(ref, Outcome.CREATED, *comparable(None, document))
                else:
                    yield _failure(ref, document, error)

    async def _kind(self, ref: Ref, *, wait: bool) -> Kind:
        deadline = asyncio.get_running_loop().time() + (_DEFINITION_SECONDS if wait else 0)
        wanted = (ref.api_version, ref.kind)
        while not (kind := next((it for it in self._served if (it.api_version, it.name) == wanted), None)):
            if asyncio.get_running_loop().time() >= deadline:
                raise NotFound(f"The cluster has no kind {ref.kind} in {ref.api_version}. Check that, or add its CRD.")
            await asyncio.sleep(0.2)
            self._served = await self.cluster.kinds()
        return kind

    async def _one(self, ref: Ref, document: Document, kind: Kind) -> Applied:
        namespace = kind.scope(ref.namespace)
        metadata = {key: value for key, value in document["metadata"].items() if key != "namespace"}
        placed = {**document, "metadata": metadata | ({"namespace": namespace} if namespace else {})}
        outcome, before = Outcome.CONFIGURED, None
        try:
            before = await self.cluster.read(Query(kind, namespace, Resource), ref.name)
        except NotFound:
            outcome = Outcome.CREATED
        except Forbidden:
            pass  # A role may write Secrets without being allowed to read them.
        after = await self.cluster.apply(kind, placed, dry_run=self.dry_run, force=self.force)
        old, new = comparable(before, after)
        ref = Ref(ref.api_version, ref.kind, namespace, ref.name, after["metadata"].get("uid", ""))
        return Applied(ref, Outcome.UNCHANGED if old == new else outcome, old, new)


def _defines(definition: Document) -> tuple[str, str]:
    it = Resource(spec=definition.get("spec"))
    return str(it.get("spec.group")), str(it.get("spec.names.kind"))


def _failure(ref: Ref, document: Document, error: ClusterError) -> Applied:
    failed = Applied(ref, Outcome.FAILED, error=scrubbed(str(error), document), exit_code=error.exit_code)
    if isinstance(error, Conflict):
        return replace(failed, conflict=True)
    return replace(failed, exit_code=InputError.exit_code) if isinstance(error, Rejected | NotFound) else failed
