/* A capsule with a box-filtered edge. The depth test keeps the maximum coverage, so overlapping
 * segments do not accumulate at joints. */
void main()
{
  float axis_distance = length(vec2(max(abs(local_position.x) - local_position.z, 0.0), local_position.y));
  float coverage = clamp(min(axis_distance + 0.5, radius) - max(axis_distance - 0.5, -radius), 0.0, 1.0);
  ink = vec4(coverage);
  gl_FragDepth = 1.0 - coverage;
}
