"""Hair Cull: removes the strands that the camera cannot see or resolve, before most are generated."""
