/* One bounding quad for each segment in each chart of a curved wall. The three texels of a primitive are:
 * its start with the UV length of a scene unit, its end, and the UVs of both. `scale` is the target's size. */
vec4 fetch_texel(int offset)
{
  int row_length = textureSize(primitives, 0).x;
  int index = 3 * gl_InstanceID + offset;
  return texelFetch(primitives, ivec2(index % row_length, index / row_length), 0);
}

void main()
{
  vec4 start = fetch_texel(0);
  vec4 endpoints = fetch_texel(2) * scale.xyxy;
  vec2 span = endpoints.zw - endpoints.xy;
  float segment_length = length(span);
  vec2 tangent = segment_length > 1e-4 ? span / segment_length : vec2(1.0, 0.0);
  float padded_radius = radius * start.w * max(scale.x, scale.y) + 1.0;
  vec2 texel = 0.5 * (endpoints.xy + endpoints.zw) + tangent * corner.x * (0.5 * segment_length + padded_radius) +
               vec2(-tangent.y, tangent.x) * corner.y * padded_radius;
  segment_start = start.xyz;
  segment_span = fetch_texel(1).xyz - start.xyz;
  gl_Position = vec4(2.0 * texel / scale - 1.0, 0.0, 1.0);
}
