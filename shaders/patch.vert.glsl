/* A triangle in a curved wall's atlas. A vertex has two texels: its UV, the number of the surface triangle
 * that it draws on and a value; and three interpolated values. */
void main()
{
  int row_length = textureSize(primitives, 0).x;
  int index = 2 * (3 * gl_InstanceID + int(corner.x));
  ivec2 texel = ivec2(index % row_length, index / row_length);
  constants = texelFetch(primitives, texel, 0);
  local_position = texelFetch(primitives, texel + ivec2(1, 0), 0).xyz;
  gl_Position = vec4(2.0 * texelFetch(primitives, texel, 0).xy - 1.0, 0.0, 1.0);
}
