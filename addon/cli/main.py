"""Parses the command line, and turns refusals into one line and an exit code."""

import argparse
import json
import re
import sys
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout
from pathlib import Path

from ..core.errors import SightlineError
from ..core.scene.frames import MAX_FRAME_COUNT
from ..effects.hair.presets import COMPARE_SAMPLES, PRESETS
from . import commands

__all__ = ["main"]

_EXIT_CODES = "exit codes: 0 done; 1 refused, or a problem was found; 2 wrong arguments"


def main(argv: Sequence[str]) -> int:
    """Run one command, as `blender -c sightline` does, and return its exit code."""
    try:
        arguments = vars(_create_parser().parse_args(argv))
    except SystemExit as stop:
        return int(stop.code or 0)
    run, as_json = arguments.pop("run"), arguments.pop("json")
    try:
        with redirect_stdout(sys.stderr) if as_json else nullcontext():  # Blender's own messages.
            result = run(**arguments)
    except (SightlineError, OSError) as error:
        print(f"sightline: {error}", file=sys.stderr)
        result = commands.Result([], {"error": str(error)}, is_ok=False)
    for line in [json.dumps({"ok": result.is_ok, **result.data})] if as_json else result.lines:
        print(line, flush=True)
    return 0 if result.is_ok else 1


def _parse_frames(text: str) -> range:
    if match := re.fullmatch(r"(-?\d{1,7})(?:(?:-|\.\.)(-?\d{1,7}))?", text):
        first, last = int(match[1]), int(match[2] or match[1])
        if 0 <= last - first < MAX_FRAME_COUNT:
            return range(first, last + 1)
    raise argparse.ArgumentTypeError(
        f'"{text}" is not a frame, or a range such as 1-250 of at most {MAX_FRAME_COUNT:,}'
    )


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="blender -c sightline", epilog=_EXIT_CODES)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(
        name: str, example: str, *, opens_file: bool = True, frames_help: str = ""
    ) -> argparse.ArgumentParser:
        run = getattr(commands, f"run_{name}")
        subparser = subparsers.add_parser(
            name, help=run.__doc__, description=run.__doc__, epilog=f"example: {parser.prog} {name} {example}"
        )
        subparser.set_defaults(run=run)
        if opens_file:
            subparser.add_argument("file", type=Path, metavar="FILE")
        subparser.add_argument("--scene", metavar="NAME", help="only this scene")
        if frames_help:
            subparser.add_argument("--frames", type=_parse_frames, metavar="FIRST-LAST", help=frames_help)
        subparser.add_argument("--json", action="store_true", help="print the result as one line of JSON")
        return subparser

    demo = add_command("demo", "--out pictures", opens_file=False)
    demo.add_argument("--out", type=Path, required=True, metavar="DIR", help="the directory for the images")
    bake = add_command("bake", "shot.blend --pack", frames_help="make this the scene's frame range first")
    bake.add_argument(
        "--pack", action="store_true", help="also put wall bakes and hair caches inside the .blend"
    )
    add_command(
        "check", "shot.blend --frames 1-250 --json", frames_help="the frames that the bakes must cover"
    )
    add_command("refresh", "shot.blend")
    cull = add_command("cull", "bear.blend --out bear_culled.blend")
    cull.add_argument("--out", type=Path, required=True, metavar="FILE", help="where to save the result")
    cull.add_argument("--preset", choices=PRESETS, default="SAFE", help="how much to cull (default: SAFE)")
    cull.add_argument(
        "--freeze", action="store_true", help="keep the caches inside the .blend, and not beside it"
    )
    compare = add_command(
        "compare", "bear.blend --out difference.png", frames_help="compare each of these frames"
    )
    compare.add_argument(
        "--samples",
        type=int,
        default=COMPARE_SAMPLES,
        help="for each render; 0 uses the scene's (default: %(default)s)",
    )
    compare.add_argument(
        "--out",
        type=Path,
        metavar="PNG",
        help="write both renders of the worst frame here, and their difference",
    )
    return parser
