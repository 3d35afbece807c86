import json

import msgspec

from kdtui.cli.output import json_shapes
from tests.discovery.verdicts import scenes


def shown(world):
    return json.loads(msgspec.json.encode(json_shapes.spec(world.status())))


async def test_a_diagnosis_names_the_object_at_fault_however_far_below_it_is(world, shop, judge):
    *_, pod = scenes.ready_deployment(shop)
    shop.crash(pod, "starting", "boom")
    await judge("deploy/web")
    expected = {
        "code": "crash",
        "subject": {"kind": "Pod", "namespace": "shop", "name": "web-a"},
        "message": "app exits 3: boom",
        "evidence": ["starting", "boom"],
        "chain": [],
        "change": None,
        "deployedBy": None,
        "next": "Fix the program or its settings. To try it by hand, in a copy of the pod that you delete afterwards: "
        "kubectl debug -n shop pod/web-a -it --profile=general --copy-to=web-a-debug --container=app -- sh",
    }
    assert (shown(world)["diagnosis"], shown(world)["objects"][0]["diagnosis"]) == (expected, expected)


async def test_it_says_what_to_do_where_that_is_known(world, shop, judge):
    shop.crash(scenes.member(shop, scenes.stateful_set(shop, ready=0), 0, "old"), "boom")
    await judge("sts/db")
    diagnosis = shown(world)["diagnosis"]
    assert (diagnosis["next"], diagnosis["evidence"]) == (
        "Delete the old pod: kubectl delete -n shop pod/db-0",
        ["app exits 3: boom"],
    )


async def test_what_is_at_rest_has_a_note_and_no_diagnosis(world, shop, judge):
    scenes.deployment(shop, replicas=0)
    await judge("deploy/web")
    fields = [shown(world)[key] for key in ("health", "cause", "diagnosis", "note")]
    assert fields == ["healthy", None, None, "scaled to zero"]
