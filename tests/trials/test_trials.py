from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.trials.rollbacks import RollbackTrial, rollback_scenes
from tests.trials.scenes import FAULTS, scene_of
from tests.trials.trial import Trial, run_trials

SEEDS = (12, 17, 25, 31, 36, 38, 58)  # Short ones, with each deployer and each sort of change.
SEEDS_OF_ROLLBACKS = (777, 173, 531)  # A bad setting, deployed by kdtui, kubectl and Helm.


def test_a_seed_always_gives_the_same_scene_and_half_have_one_of_the_faults():
    scenes = [scene_of(seed) for seed in range(400)]
    assert scenes == [scene_of(seed) for seed in range(400)]
    assert sum(bool(scene.fault) for scene in scenes) == 200
    assert {scene.fault for scene in scenes} == {"", *FAULTS}


@pytest.fixture(scope="module")
def trials(real_cluster, tmp_path_factory):
    """The deploys and the rollbacks run side by side, since both mostly wait."""
    real_cluster.need_local()
    folder = tmp_path_factory.mktemp("trials")

    def run(scenes, trial):
        return list(run_trials(real_cluster, scenes, folder, len(scenes), trial))

    with ThreadPoolExecutor() as pool:
        deploys = pool.submit(run, list(map(scene_of, SEEDS)), Trial)
        rollbacks = pool.submit(run, [next(rollback_scenes(seed)) for seed in SEEDS_OF_ROLLBACKS], RollbackTrial)
    return {"deploys": deploys, "rollbacks": rollbacks}


@pytest.mark.timeout(900)
def test_a_few_trials_have_no_wrong_verdict(trials):
    outcomes = trials["deploys"].result()
    assert [each.works for each in outcomes] == [not each.scene.fault for each in outcomes]
    assert [f"{each.scene}\n{each.verdicts['kdtui'].output}" for each in outcomes if each.is_wrong()] == []


@pytest.mark.timeout(900)
def test_a_few_rollbacks_work_or_say_that_they_do_not(trials):
    rollbacks = trials["rollbacks"].result()
    assert [f"{each.scene}\n{each.output}" for each in rollbacks if each.is_wrong] == []
    results = [(each.is_promised, each.works) for each in rollbacks]
    assert results == [(True, True), (False, False), (False, False)], "\n".join(each.output for each in rollbacks)
