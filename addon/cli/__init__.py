"""The commands of `blender -c sightline`."""
