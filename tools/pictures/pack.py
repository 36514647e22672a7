"""Encodes the rendered frames and the screenshots as WebP files in docs/images."""

from pathlib import Path

from PIL import Image

CHECKOUT = Path(__file__).resolve().parents[2]
IMAGE_DIRECTORY = CHECKOUT / "docs" / "images"

for directory in CHECKOUT.glob("build/frames/*"):
    first_frame, *other_frames = (Image.open(path).convert("RGB") for path in sorted(directory.glob("*.png")))
    first_frame.save(
        IMAGE_DIRECTORY / f"{directory.name}_moving.webp",
        append_images=other_frames,
        duration=83,
        loop=0,
        quality=72,
    )
for path in CHECKOUT.glob("build/screenshots/*.png"):
    Image.open(path).convert("RGB").save(IMAGE_DIRECTORY / f"{path.stem}_panel.webp", quality=90)
