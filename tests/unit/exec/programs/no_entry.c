/* A sound library that is not a program. */
__attribute__((visibility("default"))) int answer(void) {
  return 42;
}
