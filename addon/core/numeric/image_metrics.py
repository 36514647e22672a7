"""The measure of "the same picture", for tests, benchmarks and Compare."""

import numpy as np
from numpy.typing import NDArray

type Pixels = NDArray[np.floating]  # Rows, columns, and scene-linear RGB or RGBA.

TILE_SIZE = 8
MAX_BAD_TILE_FRACTION = 0.0025


def compute_luminance(pixels: Pixels) -> Pixels:
    return np.clip(pixels[..., :3], 0, 1) @ np.array([0.2126, 0.7152, 0.0722])


def find_bad_tiles(judged: Pixels, first: Pixels, second: Pixels) -> NDArray[np.bool_]:
    """Return the tiles of `judged` that differ from two references by more than their noise explains.

    All three must be rendered with different seeds and no denoising.
    """
    a, b = compute_luminance(first), compute_luminance(second)
    reference = _average_tiles((a + b) / 2)
    standard_error = np.sqrt(0.75 * _average_tiles((a - b) ** 2)) / TILE_SIZE
    difference = np.abs(_average_tiles(compute_luminance(judged)) - reference)
    return difference > 4 * standard_error + 0.03 * reference + 0.002


def is_same_picture(bad_fraction: float, bad_fraction_without_subject: float = 1.0) -> bool:
    """The second limit applies when the subject covers only a small part of the frame."""
    return bad_fraction <= min(MAX_BAD_TILE_FRACTION, bad_fraction_without_subject / 10)


def _average_tiles(values: Pixels) -> Pixels:
    row_count, column_count = values.shape[0] // TILE_SIZE, values.shape[1] // TILE_SIZE
    cropped = values[: row_count * TILE_SIZE, : column_count * TILE_SIZE]
    return cropped.reshape(row_count, TILE_SIZE, column_count, TILE_SIZE).mean(axis=(1, 3))
