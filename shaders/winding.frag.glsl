/* With additive blending over a triangle fan, this yields the outline's winding number at each texel. */
void main()
{
  ink = vec4(gl_FrontFacing ? 1.0 : -1.0);
}
