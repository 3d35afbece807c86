"""An in-memory cluster that checks versions as a server does, and spoils one chosen request."""

from contextlib import suppress

from kdtui.cluster import errors
from tests.support.world import FlakyCluster


async def lose_the_request(request):
    raise errors.Unreachable("The connection was cut.")


async def lose_the_answer(request):
    with suppress(errors.ClusterError):
        await request()
    raise errors.Unreachable("The connection was cut.")


class SpoilingCluster(FlakyCluster):
    def __init__(self):
        super().__init__()
        self.asked = []  # The verb and name of each request but lists and watches, since `spoil` was called.
        self.written = []  # The verb, name and manager of each write that was accepted.
        self._is_chosen = lambda number, verb: False
        self._fault = None

    def spoil(self, is_chosen, fault):
        """`fault` is given the first chosen request, to make or not."""
        self.asked, self.written = [], []
        self._is_chosen, self._fault = is_chosen, fault

    def put(self, document, *, deleted=False):
        document["metadata"]["resourceVersion"] = str(self._version + 1)
        super().put(document, deleted=deleted)

    async def kinds(self):
        return await self._through("get", "kinds", super().kinds)

    async def allows(self, right):
        return await self._through("review", right.name, super().allows, right)

    async def read(self, query, name):
        return await self._through("get", name, super().read, query, name)

    async def documents(self, query):
        return await self._through("list", query.kind.plural, super().documents, query)

    async def apply(self, kind, document, **options):
        metadata = document["metadata"]
        check = (kind, metadata.get("namespace", ""), metadata["name"], metadata)
        return await self._write("apply", check, super().apply, kind, document, **options)

    async def patch(self, kind, ref, change, **options):
        check = (kind, ref.namespace, ref.name, change.get("metadata", {}))
        return await self._write("patch", check, super().patch, kind, ref, change, **options)

    async def create(self, kind, document, **options):
        metadata = document["metadata"]
        check = (kind, metadata["namespace"], metadata["name"], {"resourceVersion": "none"})
        return await self._write("create", check, super().create, kind, document, **options)

    async def delete(self, kind, ref):
        return await self._write("delete", (kind, ref.namespace, ref.name, {}), super().delete, kind, ref)

    async def _write(self, verb, check, send, *arguments, **options):
        kind, namespace, name, metadata = check

        async def checked():
            with suppress(errors.NotFound):
                version = self.document(kind, namespace, name)["metadata"]["resourceVersion"]
                if metadata.get("resourceVersion", version) != version:
                    raise errors.Conflict("Operation cannot be fulfilled: the object has been modified")
            answer = await send(*arguments, **options)
            if not options.get("dry_run"):
                self.written.append((verb, name, options.get("manager")))
            return answer

        return await self._through(verb, name, checked)

    async def _through(self, verb, name, send, *arguments):
        self.asked.append((verb, name))
        if self._fault and self._is_chosen(len(self.asked) - 1, verb):
            fault, self._fault = self._fault, None
            return await fault(lambda: send(*arguments))
        return await send(*arguments)
