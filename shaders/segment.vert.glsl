/* One bounding quad per segment. `primitives` stores one segment per texel, and `scale` converts its
 * endpoints to texels of the render target. */
void main()
{
  int row_length = textureSize(primitives, 0).x;
  int index = gl_InstanceID;
  vec4 endpoints = texelFetch(primitives, ivec2(index % row_length, index / row_length), 0) * scale.xyxy;
  vec2 span = endpoints.zw - endpoints.xy;
  float segment_length = length(span);
  vec2 tangent = segment_length > 1e-6 ? span / segment_length : vec2(1.0, 0.0);
  vec2 normal = vec2(-tangent.y, tangent.x);

  float padded_radius = radius + 1.0; /* One extra texel for the antialiased edge. */
  float half_length = 0.5 * segment_length;
  local_position = vec3(corner.x * (half_length + padded_radius), corner.y * padded_radius, half_length);
  vec2 texel = 0.5 * (endpoints.xy + endpoints.zw) + tangent * local_position.x + normal * local_position.y;
  gl_Position = vec4(2.0 * texel / scale - 1.0, 0.0, 1.0);
}
