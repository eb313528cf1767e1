// A sound library that is no program, since it lacks the entry point.
extern "C" __attribute__((visibility("default"))) int some_other_function() {
  return 1;
}
