// Finds the constant that sdk/include/mesh/service.h has a service export.
#include "exec/service_program.hpp"

#include "base/units.hpp"
#include "exec/shared_object.hpp"

namespace mesh {
namespace {

constexpr std::string_view service_advice =
    "build a service with -shared -fPIC against mesh/service.h";

/// The fields of mesh_service_declared, which lie alike on every architecture.
constexpr ElfFile::Field layout_field{4, 4};
constexpr ElfFile::Field limit_field{8, 8};

}  // namespace

Result<ServiceDeclaration> read_declaration(const std::string& path) {
  const auto object = open_shared_object(path, service_advice);
  if (!object) return object.error();
  const ElfFile& elf = object->elf;
  if (elf.lacks_symbol(service_entry_point)) {
    if (elf.lacks_symbol(program_entry_point)) {
      return no_entry_point(elf, path, service_entry_point, service_advice);
    }
    return bad_input("{} is a program for jobs, not a service; use `mesh run --program`", path);
  }
  const auto layout = elf.constant(service_declaration_symbol, layout_field);
  const auto limit = elf.constant(service_declaration_symbol, limit_field);
  if (!layout || !limit) {
    return bad_input("{} lacks the constant {}; define it with MESH_DECLARE_SERVICE", path,
                     service_declaration_symbol);
  }
  if (*limit > largest_view_bytes) {
    return bad_input("{} declares a view limit of {}; lower it to {} or less", path,
                     format_size(*limit), format_size(largest_view_bytes));
  }
  const bool device_view = elf.constant(service_kernels_size_symbol, {0, 8}).has_value();
  if (device_view && *limit == 0) {
    return bad_input("{} keeps its view in device memory, with a limit of 0; raise that", path);
  }
  return ServiceDeclaration{static_cast<std::uint32_t>(*layout), *limit, elf.arch(), device_view};
}

}  // namespace mesh
