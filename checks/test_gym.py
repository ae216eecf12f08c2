"""nnc.gym keeps Gymnasium's rules, and its rewards and policies agree with nnc's commands."""

import json
import math
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import onnx
import pytest
from gymnasium.utils.env_checker import check_env

import nnc
import nnc.gym
import standins

ROOT = Path(__file__).resolve().parent.parent
MODELS = ["zoo:residual-0", "zoo:encoder-0", "zoo:plain-1"]
JOBS = f"{sys.executable} {ROOT / 'examples/pipe/jobs.py'} --modules=5"


def make(**arguments):
    return gymnasium.make("nnc/Compile-v0", **({"corpus": MODELS, "objective": "memory"} | arguments))


def run(*args):
    return json.loads(subprocess.run(["nnc", *map(str, args), "-json"], check=True, stdout=subprocess.PIPE).stdout)


def play(env, choose, **reset):
    observation, info = env.reset(**reset)
    decisions, rewards, over = [], [], False
    while not over:
        action = choose(observation, info)
        decisions.append({"kind": info["kind"], "site": info["site"], "option": info["options"][action]})
        observation, reward, over, failed, info = env.step(action)
        assert not failed and not info["was_masked"] and observation in env.observation_space
        rewards.append(reward)
    return decisions, rewards


def heuristic(_, info):
    return info["heuristic_action"]


def at_random(seed):
    random = np.random.default_rng(seed)
    return lambda _, info: random.choice(np.flatnonzero(info["action_mask"]))


@pytest.fixture
def clang_corpus(tmp_path):
    clang = shutil.which("clang-22") or pytest.skip("clang-22 is not on PATH")
    sources = {"a.c": standins.SOURCE.format(name="a"), "no_calls.c": "int b(int x) { return x; }"}
    for name, text in sources.items():
        (tmp_path / name).write_text(text)
    commands = [{"directory": str(tmp_path), "file": name, "arguments": [clang, "-Oz", "-c", name]} for name in sources]
    (tmp_path / "compile_commands.json").write_text(json.dumps(commands))
    run("corpus", "extract", tmp_path / "compile_commands.json", "-o", tmp_path / "corpus")
    return tmp_path / "corpus"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("arguments", [{}, {"dense": True}, {"corpus": (), "objective": None, "env": JOBS}])
def test_gymnasiums_checker_finds_nothing(arguments):
    with make(**arguments) as env:
        check_env(env.unwrapped)


@pytest.mark.filterwarnings("error")
def test_a_clang_corpus(clang_corpus):
    with make(corpus=clang_corpus, objective=None) as env:
        check_env(env.unwrapped)
        assert all(sum(play(env, heuristic, seed=seed)[1]) == 0 for seed in range(3))
        assert sum(play(env, lambda _, info: 1 - info["heuristic_action"])[1]) != 0
        with pytest.raises(nnc.Error, match="takes no decision"):
            env.reset(options={"module": env.unwrapped.modules[1]})


@pytest.mark.parametrize("dense", [False, True])
def test_rewards_sum_to_what_ab_measures(tmp_path, dense):
    with make(dense=dense) as env:
        assert not any(play(env, heuristic)[1])
        decisions, rewards = play(env, at_random(0), options={"module": MODELS[0]})
    (tmp_path / "replay").write_text(json.dumps({"nnc_replay": 1, "decisions": decisions}))
    ratio = run("ab", "default", tmp_path / "replay", MODELS[0], "-objective=memory")["cost"]["ratio"]
    assert ratio != 1 and sum(rewards) == pytest.approx(-math.log(ratio))
    assert any(rewards[:-1]) == dense


def test_a_seed_fixes_the_modules():
    def modules(seed):
        with make() as env:
            return [env.reset(seed=seed if i == 0 else None)[1]["module"] for i in range(12)]

    assert modules(1) == modules(1) != modules(2)


def test_observations_hold_what_the_log_does_but_for_ignored_features(tmp_path):
    run("collect", MODELS[0], "-objective=memory", "-o", tmp_path)
    log, seen = nnc.read_training_log(tmp_path / "schedule.log"), {}
    with make(corpus=MODELS[0], decisions=["schedule"], ignore=["is_default"]) as env:
        play(env, lambda observation, info: seen.setdefault(info["site"], (observation, heuristic(None, info)))[1])
        features, option_features = env.unwrapped.features, env.unwrapped.option_features
    assert "is_default" not in option_features and "schedule_default" in features and seen
    for site, (observation, _) in seen.items():
        logged = {name: np.float32(values[log.sites.index(site)]).ravel() for name, values in log.features.items()}
        np.testing.assert_array_equal(observation["features"], [logged[name][0] for name in features])
        np.testing.assert_array_equal(observation["options"].T, [logged[name] for name in option_features])
        np.testing.assert_array_equal(observation["action_mask"], logged["mask"])


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync", "async"])
def test_a_vector_steps_as_single_environments_do(mode):
    with make() as env:
        wanted = [play(env, lambda _, info: len(info["options"]) - 1, seed=seed)[1] for seed in (5, 6, 7)]
    envs = gymnasium.make_vec("nnc/Compile-v0", 3, mode, corpus=MODELS, objective="memory")
    (_, info), got = envs.reset(seed=5), []
    for _ in range(max(map(len, wanted)) + 2):
        _, rewards, _, _, info = envs.step(info["action_mask"].sum(axis=1) - 1)
        got.append(rewards)
    envs.close()
    assert [[rewards[i] for rewards in got[: len(wanted[i])]] for i in range(3)] == wanted


def test_an_episode_is_timed_while_another_waits():
    arguments = {"corpus": "zoo:perceptron-0", "objective": "speed", "threads": 1, "decisions": ["fusion"]}
    with make(**arguments) as waiting, make(**arguments) as env:
        waiting.reset()
        assert sum(play(env, lambda *_: 0)[1]) != 0


def test_mistakes_are_named():
    for arguments, message in [
        ({"objective": "memroy"}, "memory"),
        ({"treads": 1}, "threads"),
        ({"decisions": ["fuson"]}, "did you mean 'fusion'"),
        ({"ignore": ["is_defalt"]}, "did you mean 'is_default'"),
        ({"corpus": []}, "CORPUS"),
    ]:
        with pytest.raises(nnc.InvalidArgument, match=message):
            make(**arguments)
    with pytest.raises(nnc.Error, match="missing.onnx"):
        make(corpus="missing.onnx")
    with make(decisions=["fusion", "schedule"]) as env:
        assert env.reset(seed=0)[1]["kind"] == "fusion"
        with pytest.raises(nnc.InvalidArgument, match="action 32"):
            env.step(32)
        assert env.step(31)[4]["was_masked"]
        play(env, heuristic)
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step(0)


def test_a_failure_costs_one_episode(tmp_path):
    greeting = {"nnc_env": 1, "compiler": "c", "objective": "o", "modules": ["m"]}
    greeting["decisions"] = [{"kind": "k", "choices": ["a", "b"]}]
    (tmp_path / "c.sh").write_text(f"""echo '{json.dumps(greeting)}'; echo $PPID > {tmp_path}/pid
        while read -r line; do echo '{{"ask":"k","default":0}}'; read -r line
        case $line in *1*) echo nonsense;; *) echo '{{"cost":1}}';; esac; done""")
    with gymnasium.make("nnc/Compile-v0", env=f"exec sh {tmp_path}/c.sh") as env:
        env.reset()
        with pytest.warns(UserWarning, match="`nonsense`"):
            assert env.step(1)[1:4] == (0, False, True)
        env.reset()
        server = int((tmp_path / "pid").read_text())
        os.kill(server, signal.SIGKILL)
        with pytest.raises(nnc.Error, match="nnc ended"):
            env.step(0)
        assert play(env, heuristic)[1] == [0]
    assert not Path(f"/proc/{int((tmp_path / 'pid').read_text())}").exists(), "closing ends the server"


def test_a_saved_policy_decides_as_its_network_does(tmp_path):
    with make() as env:
        space, random = env.observation_space, np.random.default_rng(0)
        weights = {
            "w": random.standard_normal((space["features"].shape[0], 32), np.float32),
            "v": random.standard_normal((space["options"].shape[1],), np.float32),
            "u": random.standard_normal((space["kind"].shape[0], 32), np.float32),
        }
        network = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["" : 18]>
            scores (float[1,N] features, float[1,32,M] options, float[1,K] kind) => (float[1,32] y) {
                f = Asinh(features)  o = Asinh(options)  a = MatMul(f, w)  b = MatMul(o, v)  c = MatMul(kind, u)
                y = Sum(a, b, c) }""")
        network.graph.initializer.extend(onnx.numpy_helper.from_array(x, name) for name, x in weights.items())
        nnc.gym.save_policy(env, network, tmp_path / "policy.onnx")

        def best(observation, info):
            scores = np.arcsinh(observation["features"]) @ weights["w"] + observation["kind"] @ weights["u"]
            return (scores + np.arcsinh(observation["options"]) @ weights["v"])[: len(info["options"])].argmax()

        rewards = [sum(play(env, best, options={"module": module})[1]) for module in MODELS]
    compared = run("ab", "default", tmp_path / "policy.onnx", *MODELS, "-objective=memory")
    assert [-math.log(module["cost"]["ratio"]) for module in compared["modules"]] == pytest.approx(rewards)
    assert all(rewards)


@pytest.mark.exhaustive
def test_the_stable_baselines_example_runs(tmp_path, monkeypatch):
    example = [sys.executable, ROOT / "examples/gym/train_sb3.py", "--steps=512", "--limit=2"]
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    printed = subprocess.run(example, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout
    assert "Verdict:" in printed
    onnx.checker.check_model(tmp_path / "policy.onnx", full_check=True)
