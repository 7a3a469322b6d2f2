"""Runs a tiny robot policy on chosen devices, and measures its actions against the float32 CPU run."""

import numpy as np
from support.programs import triga
from support.tiny_policy import WRITERS

BAR = 2.9e-3
FLOAT32 = ("-d", "cpu", "--weight-dtype", "f32", "--kv-dtype", "f32")


class Actor:
    """Its weights are BF16, as published ones are."""

    def __init__(self, family, folder):
        self.policy = WRITERS[family](folder / "policy")
        self.given = ("--observation", self.policy.observation().save(folder / "seen.json"), "--seed", 1)
        self.expected = np.array(self.answer(*FLOAT32)["actions"])

    def answer(self, *args, **options):
        return triga("act", self.policy.folder, *self.given, "-t", 1, "--no-device-check", *args, **options)

    def __call__(self, *args, **options):
        """Where it ran, and its largest error in the policy's units."""
        answer = self.answer(*args, **options)
        errors = (answer["actions"] - self.expected) / self.policy.statistics["action.std"]
        return answer["ran_on"], np.abs(errors).max()
