void main()
{
  ink = vec4(constants.w);
}
