"""Each preset is a set of values for the Cull modifier's inputs."""

COMPARE_SAMPLES = 16  # For a quick Compare, in the panel and on the command line.
MIN_STRAND_COUNT = 100_000  # The Minimum Strands of a new cull.
PRESETS: dict[str, dict[str, bool | float]] = {
    "SAFE": {
        "Classic": False,
        "Frustum Falloff": 0.02,
        "Thin Below": 0.85,
        "Least Visible": 0.16,
        "Hidden Share": 0.12,
    },
    "CLASSIC": {"Classic": True, "Frustum Falloff": 0.0, "Facing Falloff": 0.0},
    "FAST": {
        "Classic": False,
        "Frustum Falloff": 0.0,
        "Thin Below": 32.0,
        "Least Visible": 0.05,
        "Hidden Share": 0.1,
    },
}

DESCRIPTIONS = {
    "SAFE": "The same picture in less time",
    "CLASSIC": "The film method: delete strands whose root faces away or lies outside the frame",
    "FAST": "Coarser fur, for previews",
}
