/* A vertex has two texels: its position and U, and its position in the foam's pattern and V. */
void main()
{
  int row_length = textureSize(primitives, 0).x;
  int index = 2 * (3 * gl_InstanceID + int(corner.x));
  ivec2 texel = ivec2(index % row_length, index / row_length);
  vec4 position = texelFetch(primitives, texel, 0);
  vec4 pattern = texelFetch(primitives, texel + ivec2(1, 0), 0);
  local_position = pattern.xyz;
  uv = vec2(position.w, pattern.w);
  gl_Position = wall_to_clip * vec4(position.xyz, 1.0);
}
