import pytest

from kdtui.cluster.memory.dump import restore
from kdtui.discovery.watches.informers import query_for
from kdtui.model.kubernetes import kinds


@pytest.mark.parametrize("kind", [kinds.POD, kinds.DEPLOYMENT], ids=lambda kind: kind.name)
async def test_null_labels_and_annotations_are_like_absent_ones(kind):
    async def restored(**metadata):
        document = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": "it", **metadata}}
        cluster, _ = restore([document], "shop")
        return (await cluster.page(query_for(kind, "shop"))).items

    [plain] = await restored()
    assert await restored(labels=None, annotations=None) == [plain]
