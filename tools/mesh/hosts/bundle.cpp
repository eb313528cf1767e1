// Finds or packs the bundle, and reads what it is built for.
#include "hosts/bundle.hpp"

#include <elf.h>
#include <sys/utsname.h>

#include <cstring>
#include <filesystem>

#include "base/files.hpp"
#include "base/sha256.hpp"
#include "client/local_member.hpp"
#include "exec/processes.hpp"
#include "hosts/child.hpp"
#include "hosts/settings.hpp"

namespace mesh::cli::hosts {
namespace {

constexpr std::size_t bundle_id_digits = 12;

/// Empty for what is no program of a kind that mesh is built for.
std::string arch_of_program(std::string_view program) {
  Elf64_Ehdr header{};
  if (program.size() < sizeof header || !program.starts_with(ELFMAG)) return {};
  std::memcpy(&header, program.data(), sizeof header);
  switch (header.e_machine) {
    case EM_X86_64:
      return "x86_64";
    case EM_AARCH64:
      return "aarch64";
    case EM_PPC64:
      return "ppc64le";
    case EM_RISCV:
      return "riscv64";
    default:
      return {};
  }
}

Result<Bundle> identify_bundle(std::string origin, std::string bytes) {
  const auto program = run_child({.words = {"tar", "-xzOf", "-", "mesh/bin/mesh"},
                                  .input = bytes,
                                  .limit = HostSettings::packing,
                                  .out_bytes = sizeof(Elf64_Ehdr)});
  if (!program) return program.error();
  const std::string arch = arch_of_program(program->out);
  if (arch.empty()) {
    return bad_input(
        "{} is not a .tar.gz with the program mesh/bin/mesh; make one with tools/bundle", origin);
  }
  std::string id = arch + "-" + sha256(as_bytes(bytes)).substr(0, bundle_id_digits);
  return Bundle{std::move(origin), std::move(bytes), arch, std::move(id)};
}

/// The same tree gives the same bytes. What a user has put beside the bundle's folders stays here.
Result<Bundle> pack_own_tree(const std::string& root) {
  Words words{"tar",
              "-czf",
              "-",
              "-C",
              root,
              "--sort=name",
              "--mtime=@0",
              "--owner=0",
              "--group=0",
              "--numeric-owner",
              "--transform=s,^,mesh/,S"};
  for (const char* part : {"NEEDS", "bin", "examples", "include", "lib", "licences", "share"}) {
    if (exists(root + part)) words.emplace_back(part);
  }
  auto packed = run_child({.words = std::move(words),
                           .limit = HostSettings::packing,
                           .out_bytes = HostSettings::bundle_bytes});
  if (!packed) return packed.error();
  if (packed->code != 0) {
    return failure("cannot pack {}: {}; name an archive with --bundle", root,
                   packed->err.empty() ? "it is too large" : last_line(packed->err));
  }
  return identify_bundle(root, std::move(packed->out));
}

}  // namespace

Result<Bundle> load_bundle(const std::string& path) {
  auto bytes = read_file(path, HostSettings::bundle_bytes);
  if (!bytes) return bad_input("{}", bytes.error().message);
  return identify_bundle(path, std::move(*bytes));
}

Result<Bundle> own_bundle() {
  const std::string root = std::filesystem::path(beside_this_executable("..")).lexically_normal();
  if (exists(root + "NEEDS")) return pack_own_tree(root);
  utsname names{};
  ::uname(&names);
  const std::string archive = fmt::format("{}mesh-{}.tar.gz", root, std::data(names.machine));
  if (exists(archive)) return load_bundle(archive);
  return failure(
      "there is no bundle to copy; make one with tools/bundle and name it with "
      "--bundle, or install mesh there");
}

}  // namespace mesh::cli::hosts
