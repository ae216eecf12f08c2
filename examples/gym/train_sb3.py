"""Trains a policy for working memory with Stable-Baselines3, exports it to ONNX, and compares it with the heuristic.

    pip install "./python[sb3]"
    python examples/gym/train_sb3.py

The network starts from random weights, and is never shown the heuristic's choice. `nnc ab` judges it on families of
models that it did not train on.
"""

import argparse
import subprocess
import sys
from typing import Any

import gymnasium
import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

import nnc.gym

# These features tell the heuristic's choice.
HIDDEN = ["inlining_default", "fusion_default", "schedule_default", "is_default", "estimated_regret"]
WIDTH = 64


class Scorer(BaseFeaturesExtractor):
    """Scores each action."""

    def __init__(self, space: gymnasium.spaces.Dict, samples: dict[str, torch.Tensor]) -> None:
        actions = samples["action_mask"].shape[1]
        super().__init__(space, actions)
        # Features run from shares to gigabytes, so their logarithms are standardised.
        sites = self.compress(samples["features"])
        options = self.compress(samples["options"][samples["options"].any(dim=-1)])
        self.site_mean, self.site_spread = sites.mean(0), sites.std(0) + 0.1
        self.option_mean, self.option_spread = options.mean(0), options.std(0) + 0.1
        inputs = sites.shape[1] + samples["kind"].shape[1]
        self.site = torch.nn.Sequential(torch.nn.Linear(inputs, WIDTH), torch.nn.ReLU(), torch.nn.Linear(WIDTH, WIDTH))
        self.option = torch.nn.Linear(options.shape[1], WIDTH)
        self.option_score, self.fixed_scores = torch.nn.Linear(WIDTH, 1), torch.nn.Linear(WIDTH, actions)

    @staticmethod
    def compress(x: torch.Tensor) -> torch.Tensor:
        return x.sign() * (10 * x.abs()).log1p()

    def forward(self, observation: dict[str, torch.Tensor]) -> torch.Tensor:
        features = (self.compress(observation["features"]) - self.site_mean) / self.site_spread
        options = (self.compress(observation["options"]) - self.option_mean) / self.option_spread
        site = self.site(torch.cat([features, observation["kind"]], dim=-1))
        # Schedules have no lasting order, so one small network scores each by its features. The other kinds have none.
        varied = self.option_score((site[:, None] + self.option(options)).relu())[..., 0]
        is_schedule = observation["kind"][:, -1:]
        return is_schedule * varied + (1 - is_schedule) * self.fixed_scores(site.relu())


class Exported(torch.nn.Module):
    def __init__(self, scorer: Scorer) -> None:
        super().__init__()
        self.scorer = scorer

    def forward(self, features: torch.Tensor, options: torch.Tensor, kind: torch.Tensor) -> torch.Tensor:
        return self.scorer({"features": features, "options": options, "kind": kind})


class Revisit(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Favours the modules on which the policy last made mistakes. On most, hardly any choice matters."""

    def __init__(self, env: gymnasium.Env[Any, Any], weights: dict[str, float]) -> None:
        super().__init__(env)
        self.weights = weights  # which all the environments share
        self.losses: list[float] = []

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self.losses = []
        if seed is not None:
            return super().reset(seed=seed)
        weights = np.array(list(self.weights.values()))
        return super().reset(options={"module": self.np_random.choice(list(self.weights), p=weights / weights.sum())})

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, over, failed, info = super().step(action)
        self.losses.append(max(-float(reward), 0))
        if over:
            self.weights[info["module"]] = (min(sum(self.losses), 0.5) + 0.03) / len(self.losses)
        return observation, reward, over, failed, info


def sample_observations(env: gymnasium.Env[Any, Any], episodes: int, seed: int) -> dict[str, torch.Tensor]:
    seen = []
    env.action_space.seed(seed)
    for episode in range(episodes):
        (observation, info), over, failed = env.reset(seed=seed + episode), False, False
        while not (over or failed):
            seen.append(observation)
            observation, _, over, failed, info = env.step(env.action_space.sample(info["action_mask"]))
    return {key: torch.tensor(np.stack([observation[key] for observation in seen])).float() for key in seen[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--limit", type=int, default=0, help="models to train on and to judge on (default all)")
    parser.add_argument("--judge", default="zoo:held-out", help="the corpus of the comparison")
    parser.add_argument("-o", "--output", default="policy.onnx")
    args = parser.parse_args()
    torch.set_num_threads(1)

    def make(dense: bool = True) -> gymnasium.Env[Any, Any]:
        flags = {"objective": "memory", "threads": 1, "limit": args.limit}
        return gymnasium.make("nnc/Compile-v0", corpus=["zoo:training"], ignore=HIDDEN, dense=dense, **flags)

    env = make(dense=False)
    weights = dict.fromkeys(env.get_wrapper_attr("modules"), 0.02)
    samples = sample_observations(env, 30, args.seed)
    # A dense reward already holds what a choice does to the rest of the episode, so nothing is discounted into it.
    # It is 0 for most choices, where a critic would only add noise, so the critic stays at 0.
    model = MaskablePPO(
        "MultiInputPolicy",
        VecMonitor(DummyVecEnv([lambda: Revisit(make(), weights)] * 16)),
        policy_kwargs={
            "features_extractor_class": Scorer,
            "features_extractor_kwargs": {"samples": samples},
            "net_arch": [],
            "ortho_init": False,
            "optimizer_kwargs": {"betas": (0.9, 0.99)},
        },
        gamma=0,
        vf_coef=0,
        n_steps=32,
        batch_size=128,
        n_epochs=4,
        clip_range=0.5,  # the rewards have no noise
        normalize_advantage=False,  # most choices change little, and the few that change much must weigh as much
        ent_coef=0.001,
        learning_rate=lambda left: 2e-3 * left,
        seed=args.seed,
        device="cpu",
        verbose=1,
    )
    model.policy.action_net = torch.nn.Identity()
    for parameter in model.policy.value_net.parameters():
        torch.nn.init.zeros_(parameter)
    model.learn(args.steps, log_interval=10)

    names = ["features", "options", "kind"]
    example = tuple(samples[name][:1] for name in names)
    network = Exported(model.policy.features_extractor).eval()
    exported = torch.onnx.export(network, example, input_names=names, dynamo=True, verbose=False)
    nnc.gym.save_policy(env, exported.model_proto, args.output)
    flags = ["-objective=memory", "-threads=1", f"-limit={args.limit}"]
    subprocess.run([sys.executable, "-m", "nnc", "ab", "default", args.output, args.judge, *flags], check=True)


if __name__ == "__main__":
    main()
