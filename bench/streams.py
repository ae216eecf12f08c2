"""What the models of open_models.py are fed: single inputs of any shape, and streams in which every length is new."""

from __future__ import annotations

from collections.abc import Callable, Generator
from dataclasses import dataclass

import numpy as np

from suite import Array, Feed

TOKENS = 256
VOCABULARY = 49152  # the smallest of the decoders'
PHONEMES = 130

# It is sent the outputs of each feed. Its first feed only warms an engine up, and has a length that no other has.
Stream = Generator[Feed, list[Array], None]


@dataclass(frozen=True)
class Decoder:
    layers: int
    heads: int
    width: int = 64
    encoded: int = 0  # positions of an encoder's result. A decoder that attends to one takes no mask or positions.

    def cache(self, prefix: str, rng: np.random.Generator, batch: int, length: int) -> Feed:
        names = (f"{prefix}.{layer}.{part}" for layer in range(self.layers) for part in ("key", "value"))
        return {name: rng.standard_normal((batch, self.heads, length, self.width), np.float32) for name in names}

    def tokens(self, rng: np.random.Generator, batch: int, new: int, past: int) -> Feed:
        feed = {"input_ids": rng.integers(0, VOCABULARY, (batch, new))}
        if not self.encoded:
            feed["attention_mask"] = np.ones((batch, past + new), np.int64)
            feed["position_ids"] = np.tile(np.arange(past, past + new), (batch, 1))
        return feed

    def feed(self, rng: np.random.Generator, batch: int, new: int, past: int) -> Feed:
        encoder = self.cache("encoder", rng, batch, self.encoded) if self.encoded else {}
        return self.tokens(rng, batch, new, past) | self.cache("past", rng, batch, past) | encoder

    def decode(self, rng: np.random.Generator) -> Stream:
        """A fixed text, one token at a time, with the keys and values that the engine itself gave."""
        feed = self.feed(rng, 1, 1, TOKENS)
        yield feed
        past = self.cache("past", rng, 1, 0)
        for length in range(TOKENS):
            feed = feed | self.tokens(rng, 1, 1, length) | past
            past = dict(zip(past, (yield feed)[1:], strict=True))


DECODERS = {
    "smollm2": Decoder(layers=30, heads=3),
    "smollm2_int4": Decoder(layers=30, heads=3),
    "distilgpt2": Decoder(layers=6, heads=12),
    "whisper_decoder": Decoder(layers=4, heads=6, encoded=1500),
}


def sentences(rng: np.random.Generator, batch: int, length: int) -> Feed:
    """All but the first are padded."""
    ids = rng.integers(1000, 30000, (batch, length))
    ends = np.append(length, rng.integers(1, length + 1, batch - 1))
    mask = (np.arange(length) < ends[:, None]).astype(np.int64)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def phonemes(rng: np.random.Generator, batch: int, length: int) -> Feed:
    """Both scales of noise are zero, so that every engine says the same, for equally long."""
    return {
        "input": rng.integers(1, PHONEMES, (batch, length)),
        "input_lengths": np.full(batch, length),
        "scales": np.array([0, 1, 0], np.float32),
    }


def new_lengths(
    rng: np.random.Generator, feed: Callable[[np.random.Generator, int, int], Feed], count: int, longest: int
) -> Stream:
    yield feed(rng, 1, longest + 1)
    for length in rng.permutation(np.arange(4, longest + 1))[:count]:
        yield feed(rng, 1, int(length))


def stream(model: str, seed: int) -> Stream:
    rng = np.random.default_rng(seed)
    if model in DECODERS:
        return DECODERS[model].decode(rng)
    return new_lengths(rng, phonemes, 32, 100) if model == "piper" else new_lengths(rng, sentences, 128, 256)


def typical(model: str) -> tuple[Feed, dict[str, int]]:
    """One feed from the middle of the model's stream, and the values that it gives to the dimensions."""
    rng = np.random.default_rng(0)
    if model in DECODERS:
        past = TOKENS // 2
        total = {"total": past + 1} if model == "distilgpt2" else {}  # the others' masks have no name of their own
        return DECODERS[model].feed(rng, 1, 1, past), {"batch": 1, "new": 1, "past": past} | total
    if model == "piper":
        return phonemes(rng, 1, 50), {"batch_size": 1, "phonemes": 50}
    return sentences(rng, 1, 128), {"batch_size": 1, "sequence_length": 128}
