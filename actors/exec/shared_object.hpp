// Opens a file that should be a shared object, or says what it is instead.
#pragma once

#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "exec/elf_file.hpp"

namespace mesh {

/// The symbols that the headers in sdk/include/mesh have user code define.
constexpr const char* program_entry_point = "mesh_program_entry";
constexpr const char* rank_entry_point = "mesh_rank_entry";
constexpr const char* service_entry_point = "mesh_service_entry";
constexpr const char* service_declaration_symbol = "mesh_service_declaration";

struct SharedObject {
  Descriptor file;
  ElfFile elf;
};

/// `advice` says how to build the file that was wanted. Failures are Fault::bad_input.
Result<SharedObject> open_shared_object(const std::string& path, std::string_view advice);

Error no_entry_point(const ElfFile& elf, const std::string& path, std::string_view entry_point,
                     std::string_view advice);

}  // namespace mesh
