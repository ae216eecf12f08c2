"""A compiler of the smallest kind, which puts jobs in order and speaks nnc's pipe protocol.

Each job has a length and a weight, and the cost is the sum of each job's weight times the time at which it ends.
The heuristic takes the shortest waiting job, and so overlooks the weights.

    nnc train -env="python3 jobs.py" -algorithm=ppo -iterations=40 -o policy
    nnc ab default policy -env="python3 jobs.py --first=1000"
"""

import argparse
import json
import random
import sys

WIDTH = 6  # the jobs that wait at once
DECISION = {"kind": "next", "width": WIDTH, "features": ["waiting"], "option_features": ["length", "weight"]}


def say(**message: object) -> None:
    print(json.dumps(message), flush=True)


def schedule(module: str) -> int:
    draw = random.Random(module)
    jobs = [(draw.randint(1, 9), draw.randint(1, 9)) for _ in range(draw.randint(6, 12))]
    time = cost = 0
    while jobs:
        waiting = jobs[:WIDTH]
        shortest = min(range(len(waiting)), key=lambda job: waiting[job][0])
        say(ask="next", site=str(len(jobs)), features=[len(jobs)], options=waiting, default=shortest)
        length, weight = jobs.pop(json.loads(input())["choice"])
        time += length
        cost += weight * time
    return cost


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--first", type=int, default=0, help="the number of the first module")
    parser.add_argument("--modules", type=int, default=60)
    parser.add_argument("--noise", type=float, default=0, help="of the costs, such as 0.05")
    args = parser.parse_args()
    modules = [f"queue-{args.first + i}" for i in range(args.modules)]
    say(nnc_env=1, compiler="jobs", objective="waiting", modules=modules, decisions=[DECISION])
    for line in sys.stdin:
        say(cost=schedule(json.loads(line)["run"]) * random.lognormvariate(0, args.noise))


if __name__ == "__main__":
    main()
