import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3 import SAC

from grasp_ungraspable import Policy

ID = "grasp_ungraspable.learning.envs:OccludedGrasp-v0"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("preset", ["nominal", "default", "paper", "grasps"])
def test_the_environment_passes_gymnasiums_checker(preset):
    check_env(gymnasium.make(ID, preset=preset).unwrapped)


def test_the_vector_environment_ends_and_restarts_episodes():
    envs, policy = gymnasium.make_vec(ID, 6), Policy.load("plain")
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(envs)
    observations, _ = envs.reset(seed=0)
    successes, ended = np.zeros(6, int), np.zeros(6, bool)
    for _ in range(36):
        observations, rewards, terminated, truncated, info = envs.step(policy.act(observations))
        assert observations in envs.observation_space and not rewards[ended].any()
        successes, ended = successes + info["is_success"], terminated | truncated
    assert successes.min() >= 2


def test_stable_baselines3_trains_on_it():
    model = SAC("MlpPolicy", gymnasium.make(ID), learning_starts=20, batch_size=16, seed=0)
    before = [parameter.clone() for parameter in model.actor.parameters()]
    model.learn(60)
    assert len(model.ep_info_buffer) >= 3
    assert all((a != b).any() for a, b in zip(before, model.actor.parameters(), strict=True))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["Pick", "Faucet", "Peg"])
def test_each_tabletop_task_passes_the_checker(name):
    env = gymnasium.make(ID.replace("OccludedGrasp", name), depth=True, privileged=True)
    check_env(env.unwrapped)


def test_a_tabletop_episode_ends_on_success_with_the_whole_reward():
    envs = gymnasium.make_vec(ID.replace("OccludedGrasp", "Peg"), 3)
    envs.reset(seed=0)
    task, successes = envs.unwrapped.task, np.zeros(3, int)
    for _ in range(60):
        _, rewards, terminated, _, info = envs.step(task.reveal(task.all)[1])
        assert (terminated == info["is_success"]).all() and ((rewards == 1) == terminated).all()
        successes += terminated
    assert successes.sum() >= 2
