/* Orthographic projection of a thin slab. Coverage falls to 0 at its near and far planes. */
void main()
{
  float coverage = clamp(1.0 - local_position.z * local_position.z, 0.0, 1.0);
  ink = vec4(coverage);
  gl_FragDepth = 1.0 - coverage;
}
