void main()
{
  float coverage = abs(texelFetch(source, ivec2(gl_FragCoord.xy), 0).r) > 0.5 ? 1.0 : 0.0;
  ink = vec4(coverage);
  gl_FragDepth = 1.0 - coverage;
}
