/* Advects the trail by `drift` and `swirl`. Distances are in texels. */
vec4 fetch_ink(ivec2 texel)
{
  ivec2 size = textureSize(source, 0);
  bool is_outside = any(lessThan(texel, ivec2(0))) || any(greaterThanEqual(texel, size));
  return is_outside ? vec4(0.0) : texelFetch(source, texel, 0);
}

/* Sums shear waves at multiples of the golden angle. Each velocity is perpendicular to its wave
 * direction, so the field is divergence-free and ink does not accumulate. */
vec2 compute_swirl(vec2 point)
{
  vec2 velocity = vec2(0.0);
  for (int i = 0; i < 5; i++) {
    float angle = 2.399963 * float(i);
    vec2 wave_direction = vec2(cos(angle), sin(angle));
    float frequency = 1.0 + 0.37 * float(i);
    float phase = dot(point, wave_direction) * frequency + angle * (3.0 + 0.2 * swirl.z);
    velocity += vec2(-wave_direction.y, wave_direction.x) * sin(phase) / frequency;
  }
  return velocity;
}

void main()
{
  vec2 origin = gl_FragCoord.xy - 0.5 - drift - swirl.x * compute_swirl(gl_FragCoord.xy * swirl.y);
  ivec2 lower_texel = ivec2(floor(origin));
  vec2 weight = origin - floor(origin);
  vec4 lower_row = mix(fetch_ink(lower_texel), fetch_ink(lower_texel + ivec2(1, 0)), weight.x);
  vec4 upper_row = mix(fetch_ink(lower_texel + ivec2(0, 1)), fetch_ink(lower_texel + ivec2(1, 1)), weight.x);
  ink = mix(lower_row, upper_row, weight.y);
}
