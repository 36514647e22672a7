"""The scenes of sample.blend, generated procedurally with no third-party geometry."""
