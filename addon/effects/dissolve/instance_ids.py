"""The number by which the shader recognizes an instance: Object Info's Random, which both engines share."""

from functools import lru_cache

import numpy as np

_ID_RANGE = 65536.0  # As in shaders/nodes/dissolve/opening_slot.py.
_MASK = 0xFFFFFFFF
# The last step of Jenkins's lookup3 hash: the word that changes, the word that is mixed in, and its rotation.
_MIX_STEPS = ((2, 1, 14), (0, 2, 11), (1, 0, 25), (2, 1, 16), (0, 2, 4), (1, 0, 14), (2, 1, 24))


def convert_random_id(random_id: int) -> float:
    """Convert the `random_id` of an instance."""
    return float(np.float32(random_id & _MASK)) * (_ID_RANGE / 2**32)


@lru_cache(4096)
def compute_object_id(name: str) -> float:
    """Return the ID of an object that is not an instance, which Blender hashes from its name."""
    name_hash = 0
    for byte in name.encode(errors="surrogateescape"):
        name_hash = (name_hash * 37 + byte) & _MASK
    seed = 0xDEADBEEF + (2 << 2) + 13
    words = [(seed + name_hash) & _MASK, seed, seed]
    for target, source, rotation in _MIX_STEPS:
        rotated = (words[source] << rotation | words[source] >> (32 - rotation)) & _MASK
        words[target] = ((words[target] ^ words[source]) - rotated) & _MASK
    return convert_random_id(words[2])
