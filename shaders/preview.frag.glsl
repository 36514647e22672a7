/* The live preview: the ink group and the Look node of shaders/nodes/wall, on the layers of one frame.
 * Row 0 of `look` has the values that `preview_look.py` lists, and row 1 has the age ramp. */
vec4 get_value(int index)
{
  return texelFetch(look, ivec2(index, 0), 0);
}

vec4 fetch_texel(sampler2D image, ivec2 texel)
{
  return texelFetch(image, clamp(texel, ivec2(0), textureSize(image, 0) - 1), 0);
}

vec4 sample_linear(sampler2D image, vec2 point)
{
  ivec2 low = ivec2(floor(point));
  vec2 weight = point - floor(point);
  return mix(mix(fetch_texel(image, low), fetch_texel(image, low + ivec2(1, 0)), weight.x),
             mix(fetch_texel(image, low + ivec2(0, 1)), fetch_texel(image, low + ivec2(1, 1)), weight.x),
             weight.y);
}

/* A cubic B-spline, from four bilinear samples. */
vec4 sample_cubic(sampler2D image)
{
  vec2 point = uv * vec2(textureSize(image, 0)) - 0.5;
  vec2 t = point - floor(point);
  vec2 second = (4.0 + t * t * (3.0 * t - 6.0)) / 6.0;
  vec2 upper_weight = 1.0 - second - (1.0 - t) * (1.0 - t) * (1.0 - t) / 6.0;
  vec2 low = floor(point) - 1.0 + second / (1.0 - upper_weight);
  vec2 high = floor(point) + 1.0 + t * t * t / 6.0 / upper_weight;
  return mix(mix(sample_linear(image, low), sample_linear(image, vec2(high.x, low.y)), upper_weight.x),
             mix(sample_linear(image, vec2(low.x, high.y)), sample_linear(image, high), upper_weight.x),
             upper_weight.y);
}

float map_range(float value, float low, float high)
{
  return clamp((value - low) / (high - low), 0.0, 1.0);
}

/* The Distance output of a Voronoi Texture node, whose hash is PCG3D. */
float compute_voronoi(vec3 point)
{
  float nearest = 8.0;
  for (int i = 0; i < 27; i++) {
    ivec3 offset = ivec3(i % 3, i / 3 % 3, i / 9) - 1;
    ivec3 v = (ivec3(floor(point)) + offset) * 1664525 + 1013904223;
    v.x += v.y * v.z;
    v.y += v.z * v.x;
    v.z += v.x * v.y;
    v ^= v >> 16;
    v.x += v.y * v.z;
    v.y += v.z * v.x;
    v.z += v.x * v.y;
    nearest = min(nearest, length(vec3(offset) + vec3(v & 0x7fffffff) / 2147483647.0 - fract(point)));
  }
  return nearest;
}

vec3 rotate_hue(vec3 color, float turns)
{
  float high = max(max(color.r, color.g), color.b);
  float chroma = high - min(min(color.r, color.g), color.b);
  vec3 gaps = (high - color) / max(chroma, 1e-9);
  float hue = color.r == high ? gaps.b - gaps.g : color.g == high ? 2.0 + gaps.r - gaps.b : 4.0 + gaps.g - gaps.r;
  vec3 phases = 6.0 * fract(hue / 6.0 + turns + vec3(1.0, 2.0 / 3.0, 1.0 / 3.0));
  return high - chroma * (1.0 - clamp(abs(phases - 3.0) - 1.0, 0.0, 1.0));
}

void main()
{
  vec4 style = get_value(6);   /* Glow, Line Tint, Line Opacity, Trail Opacity. */
  vec4 shape = get_value(7);   /* Splash, Contours, Wall Opacity, Color by Age. */
  vec4 pattern = get_value(8); /* Rings, Ring Speed, Foam, Foam Scale. */
  vec4 state = get_value(9);   /* Lit, the time, has several inks, keeps colors. */
  vec4 mask = vec4(1.0, state.zzz);
  vec4 lines = min(2.0 * mask * sample_linear(line, uv * vec2(textureSize(line, 0)) - 0.5), 1.0);
  vec4 trails = min(2.0 * mask * sample_cubic(trail), 1.0);
  vec4 history = 8.0 * sample_cubic(age) / max(dot(trails, vec4(1.0)), 1e-9);
  vec4 shares = (lines + trails) / max(dot(lines + trails, vec4(1.0)), 1e-9);
  vec3 ink_color = (mat4(get_value(0), get_value(1), get_value(2), get_value(3)) * shares).rgb;

  float trail_age = clamp(mix(history.r, history.a, state.w), 0.0, 1.0);
  vec4 ramp = sample_linear(look, vec2(trail_age * float(textureSize(look, 0).x - 1), 1.0));
  vec3 trail_color = mix(mix(ink_color, history.rgb, state.w), ramp.rgb, shape.w);
  trail_color = rotate_hue(trail_color, pattern.x * trail_age - pattern.y * state.y);

  float level = pow(max(max(max(trails.x, trails.y), max(trails.z, trails.w)), 0.0), 0.6);
  float coverage = shape.x > 0.0 ? map_range(level - shape.x, 0.0, 0.015) : level;
  float contour = map_range(0.5 - abs(fract(level * shape.y) - 0.5), 0.33, 0.38) * float(shape.y > 0.0) *
                  (1.0 - coverage * float(shape.x > 0.0));
  if (pattern.z > 0.0 && level > 0.0) {
    vec3 point = local_position * pattern.w;
    point += 0.3 * sin(1.7 * point.yzx + 1.3 * point.zxy);
    float thickness = 0.65 * compute_voronoi(point) + 0.35 * compute_voronoi(3.1 * point);
    coverage = mix(coverage, map_range(thickness + 0.8 * level, 0.8, 1.02) * map_range(level, 0.0, 0.15), pattern.z);
  }
  coverage *= style.w * mix(1.0, ramp.a, shape.w);

  /* The preview has no lights, so a diffuse surface shows its color. */
  float strength = mix(style.x, 1.0, state.x);
  float line_coverage = max(max(lines.x, lines.y), max(lines.z, lines.w)) * style.z;
  vec4 result = vec4(get_value(5).rgb, 1.0) * shape.z;
  result = mix(result, vec4(trail_color * strength, 1.0), coverage);
  result = mix(result, vec4(get_value(4).rgb * strength, 1.0), contour);
  ink = mix(result, vec4(mix(get_value(4).rgb, ink_color, style.y) * strength, 1.0), line_coverage);
}
