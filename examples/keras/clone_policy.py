"""Train a policy in Keras from nnc's logs, and export it so that it drives the compiler.

    nnc -advisor=development -training-log=logs model.onnx -o out
    python clone_policy.py logs/fusion.log policy
    nnc -advisor=development -trained-model=policy model.onnx -o out

It copies the logged choices of a two-way decision: `inlining` or `fusion`.
"""

import argparse
import json
import os
import subprocess
from pathlib import Path

import keras
import numpy as np

import tensorflow as tf


def read_log(path: Path) -> list[dict[str, float]]:
    command = [os.environ.get("NNC", "nnc"), "log", str(path), "-format=jsonl"]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    return [json.loads(line)["features"] for line in lines]


def compress(x: tf.Tensor) -> tf.Tensor:
    """Bring counts that span many orders of magnitude into a small range."""
    return tf.sign(x) * tf.math.log1p(tf.abs(x))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("log", type=Path, help="KIND.log")
    parser.add_argument("policy", help="the folder to write")
    args = parser.parse_args()
    kind, records = args.log.stem, read_log(args.log)

    # A policy may use any subset of the features. One that never varies teaches nothing.
    names = [name for name in records[0] if not name.startswith(f"{kind}_") and len({r[name] for r in records}) > 1]
    inputs = compress(tf.constant([[r[name] for name in names] for r in records], tf.float32)).numpy()
    choices = np.array([r[f"{kind}_decision"] for r in records])

    keras.utils.set_random_seed(1)
    normalize = keras.layers.Normalization()
    normalize.adapt(inputs)
    model = keras.Sequential(
        [keras.Input((len(names),)), normalize, keras.layers.Dense(32, "relu"), keras.layers.Dense(2)]
    )
    model.compile(
        keras.optimizers.Adam(0.02), keras.losses.SparseCategoricalCrossentropy(from_logits=True), metrics=["accuracy"]
    )
    history = model.fit(inputs, choices, batch_size=256, epochs=100, verbose=0)
    print(f"agrees with {history.history['accuracy'][-1]:.1%} of {len(records)} logged decisions")

    # The contract: a signature named KIND, inputs keyed by feature, and an int64 output KIND_decision.
    def decide(**features: tf.Tensor) -> dict[str, tf.Tensor]:
        logits = model(compress(tf.stack([features[name] for name in names], axis=1)))
        return {f"{kind}_decision": tf.argmax(logits, axis=1), f"{kind}_logits": logits}

    signature = tf.function(decide).get_concrete_function(
        **{name: tf.TensorSpec([1], tf.float32, name) for name in names}
    )
    module = tf.Module()
    module.weights = [variable.value for variable in model.variables]
    tf.saved_model.save(module, args.policy, signatures={kind: signature})


if __name__ == "__main__":
    main()
