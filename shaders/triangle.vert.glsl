/* `primitives` stores one triangle vertex per texel: xy from 0 to 1 across the wall, and z from -1 to 1
 * through the slab. */
void main()
{
  int row_length = textureSize(primitives, 0).x;
  int vertex_index = 3 * gl_InstanceID + int(corner.x);
  local_position = texelFetch(primitives, ivec2(vertex_index % row_length, vertex_index / row_length), 0).xyz;
  gl_Position = vec4(2.0 * local_position.xy - 1.0, 0.0, 1.0);
}
