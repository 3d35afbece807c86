from pathlib import Path

import pytest

from kdtui.model.kubernetes import kinds
from kdtui.model.spec import Spec
from tests.support.screen import Scene


@pytest.mark.parametrize(("key", "applied"), [("y", True), ("escape", False)])
async def test_applying_shows_the_diff_with_secrets_masked_and_asks(key, applied):
    Path("app.yaml").write_text("apiVersion: v1\nkind: Secret\nmetadata: {name: s}\ndata: {password: bmV3}\n")
    scene = Scene(Spec(name="app", manifests=("app.yaml",)), demo=False)
    scene.shop.create(kinds.SECRET, "s", data={"password": "b2xk"})
    async with scene.running():
        await scene.press("a")
        await scene.shows("Context demo", "Namespace shop", "+  password: <hidden, changed>", but=["bmV3", "b2xk"])
        await scene.press(key)
        await scene.shows("Applied app: 1 configured." if applied else "Specs")
        assert scene.cluster.requests["patch", "secrets"] == 1 + applied


@pytest.mark.parametrize(
    ("options", "text", "dry_runs"),
    [
        ({"config": "readonly: true"}, "Changes and shells in context demo are turned off by readonly in", 0),
        ({"readonly": True}, "Changes and shells are turned off by --readonly", 0),
        pytest.param({}, "1 created", 1, id="not readonly"),
    ],
)
async def test_readonly_refuses_even_the_dry_run(options, text, dry_runs):
    Path("app.yaml").write_text("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}")
    async with Scene(Spec(name="app", manifests=("app.yaml",)), **options).running() as scene:
        await scene.press("a")
        await scene.shows(text)
        await scene.at_rest()
        assert scene.cluster.requests["patch", "configmaps"] == dry_runs


@pytest.mark.parametrize("head", ["apiVersion: v1, kind: ConfigMap", "apiVersion: example.com/v1, kind: Widget"])
async def test_the_diff_shows_a_nested_manifest_even_if_the_server_cannot_check_it_yet(head):
    definition = "apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets}"
    Path("app.yaml").write_text(
        f"{{{definition}, spec: {{group: example.com, names: {{kind: Widget}}}}}}\n---\n"
        f"{{{head}, metadata: {{name: w}}, spec: {{one: &ports [{{port: 80}}], two: *ports}}}}"
    )
    scene = Scene(Spec(name="app", manifests=("app.yaml",)), demo=False)
    scene.cluster.serve(kinds.Kind("apiextensions.k8s.io", "CustomResourceDefinition", "v1", "crds", namespaced=False))
    async with scene.running():
        await scene.press("a")
        await scene.until(lambda screen: screen.count("+  - port: 80") == 2)


async def test_what_is_not_applied_is_one_line_and_the_review_opens_with_a_list():
    text = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {a: b}}"
    Path("app.yaml").write_text("\n---\n".join(text % name for name in "abc"))
    async with Scene(Spec(name="app", manifests=("app.yaml",)), demo=False).running() as scene:
        await scene.shows("ConfigMap/a and 2 more are not applied yet. Press a", "3 not applied", but="NotFound")
        await scene.press("a")
        await scene.shows("created     ConfigMap/c  app.yaml:5", "+  a: b")
        assert scene.text.index("app.yaml:5") < scene.text.index("+  a: b")
        await scene.press("y")
        await scene.shows("✓ ConfigMap/c", but="not applied")


async def test_the_diff_comes_before_the_objects_that_stay_the_same():
    text = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c%d}, data: {a: %s}}"
    Path("app.yaml").write_text(
        "\n---\n".join(text % (number, "old" if number < 50 else "new") for number in range(51))
    )
    scene = Scene(Spec(name="app", manifests=("app.yaml",)), demo=False)
    for number in range(51):
        scene.shop.create(kinds.CONFIG_MAP, f"c{number}", data={"a": "old"})
    async with scene.running():
        await scene.press("a")
        await scene.shows("1 configured, 50 unchanged", "+  a: new", "unchanged   ConfigMap/c0")


@pytest.mark.parametrize("existed", [True, False])
async def test_nothing_is_applied_over_a_change_that_the_diff_did_not_show(existed):
    text = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {owner: me}}"
    Path("app.yaml").write_text("\n---\n".join(text % name for name in "ab"))
    scene = Scene(Spec(name="app", manifests=("app.yaml",)), demo=False)
    if existed:
        scene.shop.create(kinds.CONFIG_MAP, "b", data={"owner": "nobody"})
    async with scene.running():
        await scene.press("a")
        await scene.shows("+  owner: me")
        scene.shop.create(kinds.CONFIG_MAP, "b", data={"owner": "a colleague"})
        await scene.press("y")
        await scene.shows("Nothing was applied. ConfigMap/b has")
        assert [each["data"] for each in scene.cluster.all_of(kinds.CONFIG_MAP)] == [{"owner": "a colleague"}]
