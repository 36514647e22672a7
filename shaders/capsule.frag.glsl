/* As `segment.frag.glsl`, for the distance in space from the texel's point on the surface. `source` has
 * each texel's triangle from 1. `triangles` has three texels for each: its vertex indices into `points`, the
 * UV of its first corner, and the matrix from UVs to barycentric coordinates. */
vec4 fetch_item(sampler2D items, int index)
{
  int row_length = textureSize(items, 0).x;
  return texelFetch(items, ivec2(index % row_length, index / row_length), 0);
}

void main()
{
  int number = int(texelFetch(source, ivec2(gl_FragCoord.xy), 0).r);
  int first_item = 3 * max(number - 1, 0);
  ivec3 vertices = ivec3(fetch_item(triangles, first_item).xyz);
  vec3 origin = fetch_item(points, vertices.x).xyz;
  vec3 first_edge = fetch_item(points, vertices.y).xyz - origin;
  vec3 second_edge = fetch_item(points, vertices.z).xyz - origin;
  vec4 to_barycentric = fetch_item(triangles, first_item + 2) / scale.xxyy;
  vec3 step_x = first_edge * to_barycentric.x + second_edge * to_barycentric.y;
  vec3 step_y = first_edge * to_barycentric.z + second_edge * to_barycentric.w;
  vec2 texel = gl_FragCoord.xy - fetch_item(triangles, first_item + 1).xy * scale;

  vec3 offset = origin - segment_start + step_x * texel.x + step_y * texel.y;
  offset -= segment_span * clamp(dot(offset, segment_span) / max(dot(segment_span, segment_span), 1e-20), 0.0, 1.0);
  float axis_distance = length(offset);
  float across = length(vec2(dot(offset, step_x), dot(offset, step_y))) / max(axis_distance, 1e-20);
  float half_texel = 0.5 * max(max(across, min(length(step_x), length(step_y))), 1e-12);
  float overlap = min(axis_distance + half_texel, radius) - max(axis_distance - half_texel, -radius);
  float coverage = number > 0 ? clamp(0.5 * overlap / half_texel, 0.0, 1.0) : 0.0;
  ink = vec4(coverage);
  gl_FragDepth = 1.0 - coverage;
}
