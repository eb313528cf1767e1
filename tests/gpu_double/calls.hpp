// What the double's entry points share.
#pragma once

#include <unistd.h>

#include "device.hpp"

namespace fake {

/// A small card, so that tests fill it with few items.
constexpr int card_multiprocessors = 2;
constexpr int card_threads = 1024;

/// A child of a fork cannot use what its parent started.
inline pid_t started_in = 0;
inline thread_local OpaqueContext* current = nullptr;

template <class Call>
Status in_context(Call call) {
  if (started_in != ::getpid()) return not_initialized;
  if (current == nullptr || current->users == 0) return invalid_context;
  return current->sticky != success ? current->sticky : call(*current);
}

// With these in sight, an entry point whose parameters differ does not compile.
extern "C" {
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are names and parameter lists.
#define MESH_DECLARE(name, symbol, parameters) Status symbol parameters;
MESH_CUDA_FUNCTIONS(MESH_DECLARE)
MESH_CUDA_OPTIONAL_FUNCTIONS(MESH_DECLARE)
#undef MESH_DECLARE
}

}  // namespace fake
