/* Adds the patch's value to the texels of its surface triangle. `source` has each texel's triangle. */
void main()
{
  ink = vec4(texelFetch(source, ivec2(gl_FragCoord.xy), 0).r == constants.z ? constants.w : 0.0);
}
