/* As `slab.frag.glsl`. `local_position` has barycentric coordinates in the crossing triangle, and the depth. */
void main()
{
  bool is_inside = min(min(local_position.x, local_position.y), 1.0 - local_position.x - local_position.y) > -1e-4;
  bool is_on_triangle = texelFetch(source, ivec2(gl_FragCoord.xy), 0).r == constants.z;
  float coverage = is_inside && is_on_triangle ? clamp(1.0 - local_position.z * local_position.z, 0.0, 1.0) : 0.0;
  ink = vec4(coverage);
  gl_FragDepth = 1.0 - coverage;
}
