// A sound library that is no program, since it lacks the entry point.
extern "C" int some_other_function() {
  return 1;
}
