"""The entry point of the worker process that bakes in the background."""

import bpy

from .. import registry
from ..api.operations import open_transaction
from ..core.baking.jobs import run_worker


def main() -> None:
    with open_transaction():
        bakes = [bake for scene in bpy.data.scenes for bake in registry.get_bakes(scene)]
    run_worker(bakes)
