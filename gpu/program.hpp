// A GPU program's file: what it must look like, and how it gets onto a card.
#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"
#include "gpu/card.hpp"

namespace mesh::gpu {

constexpr const char* run_kernel = "mesh_gpu_run";
constexpr const char* setup_kernel = "mesh_gpu_setup";

struct Program {
  /// The file's name as its user knows it.
  std::string name;
  msg::Form form = msg::Form::native;
  /// Source is followed by its own headers: a NUL, the name, a NUL and the text of each.
  std::string bytes;
};

/// By the ending of the name. Any but .fatbin, .ptx and .cu is native.
msg::Form form_named(std::string_view name);

/// For a member: reads what was submitted as `name`. Failures are Fault::bad_input.
Result<Program> read_program(const std::string& path, const std::string& name);

/// For a client: reads a user's file, and with source the headers that it includes in quotes.
Result<Program> gather_program(const std::string& path);

/// Finds what can be found wrong without a card. Source is compiled if this host has NVRTC.
Result<> check_program(const Program& program, std::string_view kernel = run_kernel);

/// Source is compiled for the card, or taken from the folder `cache` unless that is empty.
Checked<Module> load(const Card& card, const Program& program, const std::string& cache);

}  // namespace mesh::gpu
