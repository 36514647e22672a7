"""The image that shows the result of Compare."""

import bpy
import numpy as np
from bpy.types import Image, Screen

from ...core.numeric.image_metrics import Pixels
from ...core.scene.blocks import delete_blocks
from ...core.storage.ownership import disown_block, find_duplicates, is_user_owned, mark_unique
from ...core.storage.records import create_record, filter_local_by_role
from .records import ComparisonRecord


def replace_image(sheet: Pixels) -> Image:
    delete_images()
    height, width, _ = sheet.shape
    image = bpy.data.images.new("Sightline Comparison", width, height)
    create_record(mark_unique(image), ComparisonRecord)
    pixels = np.dstack([sheet, np.ones((height, width))]).astype(np.float32)
    image.pixels.foreach_set(pixels.ravel().data)
    return image


def delete_images() -> None:
    """An image that the user has saved, duplicated or used outside an editor becomes theirs."""
    if not (images := filter_local_by_role(bpy.data.images, ComparisonRecord)):
        return
    users, duplicates = bpy.data.user_map(subset=images), find_duplicates(images)
    for image in images:
        is_used = not all(isinstance(user, Screen) for user in users[image])
        # A reload discards the pixels of a generated image, so a fake user then protects nothing.
        is_kept = image.source != "GENERATED" or (image.is_dirty and is_user_owned(image))
        if is_used or is_kept or image in duplicates:
            disown_block(image, ComparisonRecord)
        else:
            delete_blocks([image])
