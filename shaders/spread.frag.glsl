/* One axis of a Gaussian blur of the trail (`source`). The X pass first adds `new_ink`, and the Y pass then
 * applies `fade` and `aging`. Red is the ink. The other channels are its age or its color, multiplied by it,
 * and `fresh` has their values for new ink. */
vec4 fetch_ink(ivec2 texel)
{
  texel = clamp(texel, ivec2(0), textureSize(source, 0) - 1);
  vec4 trail = texelFetch(source, texel, 0);
#ifdef ADDS_INK
  /* The ink is the maximum of both, and the new ink replaces its share of the old. */
  float coverage = texelFetch(new_ink, texel, 0).r;
  trail = trail * (max(trail.r - coverage, 0.0) / max(trail.r, 1e-20)) + fresh * coverage;
#endif
  return trail;
}

void main()
{
  ivec2 texel = ivec2(gl_FragCoord.xy);
#ifdef ADDS_INK
  ivec2 axis = ivec2(1, 0);
#else
  ivec2 axis = ivec2(0, 1);
#endif
  vec4 sum = fetch_ink(texel);
#ifdef IS_NARROW
  /* A sampled Gaussian with a variance up to 0.5 would have too little of it. Three taps are exact. */
  sum += 0.5 * variance * (fetch_ink(texel - axis) + fetch_ink(texel + axis) - 2.0 * sum);
#else
  float total_weight = 1.0;
  int kernel_radius = min(int(ceil(3.5 * sqrt(variance))), 128);
  for (int i = 1; i <= kernel_radius; i++) {
    float weight = exp(-0.5 * float(i * i) / variance);
    sum += weight * (fetch_ink(texel - i * axis) + fetch_ink(texel + i * axis));
    total_weight += 2.0 * weight;
  }
  sum /= total_weight;
#endif
#ifndef ADDS_INK
  sum *= max(fade.x - fade.y / max(sum.r, 1e-20), 0.0);
  sum.g += sum.r * aging;
#endif
  ink = sum;
}
