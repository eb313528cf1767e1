// Knows Open MPI by the names of its libraries, and stops it by one of its own settings.
#include "exec/open_mpi.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "base/files.hpp"
#include "exec/elf_file.hpp"
#include "exec/runnable.hpp"
#include "exec/script_copy.hpp"

namespace mesh {
namespace {

/// libmpi.so.12 is not among them: MPICH and those that share its ABI have that name.
constexpr std::array<std::string_view, 8> library_prefixes{
    "libmpi.so.40",  "libmpi.so.20",   "libmpi_cxx.so",  "libmpi_mpifh",
    "libmpi_usempi", "libopen-pal.so", "libopen-rte.so", "liboshmem.so"};

/// MPI_Init first loads the components that this lists, and quotes the name of one that it lacks.
constexpr std::string_view guard_name = "OMPI_MCA_hook=";
constexpr std::string_view guard_text =
    "mesh cannot start Open MPI ranks: they need PMIx; build with MPICH (mpicc.mpich)";

}  // namespace

Result<> check_not_open_mpi(const std::string& path, const msg::JobSpec& spec) {
  if (spec.ranks < 2) return {};
  const auto file = open_file(path, O_RDONLY);
  const auto elf = file ? ElfFile::open(file->get()) : std::nullopt;
  if (!elf) return {};
  for (const std::string& library : elf->libraries()) {
    const auto begins = [&](std::string_view prefix) { return library.starts_with(prefix); };
    if (std::ranges::none_of(library_prefixes, begins)) continue;
    return bad_input(
        "{} is built with Open MPI ({}), which needs PMIx; mesh serves PMI-1, so each of the {} "
        "ranks would run alone. Build it with MPICH: mpicc.mpich, from Debian's libmpich-dev",
        path, library, spec.ranks);
  }
  return {};
}

Result<> check_not_open_mpi(const msg::JobSpec& spec) {
  if (spec.ranks < 2 || spec.command.empty() || runs_from_scratch_folder(spec)) return {};
  if (runs_script_copy(spec)) return {};
  const auto path = find_command(spec.command.front(), spec);
  return path ? check_not_open_mpi(*path, spec) : Result<>{};
}

bool is_open_mpi_guard(std::string_view variable) {
  return variable.starts_with(guard_name) && variable.substr(guard_name.size()) == guard_text;
}

void add_open_mpi_guard(std::vector<std::string>& environment, const msg::JobSpec& spec) {
  const auto sets_it = [](const std::string& one) { return one.starts_with(guard_name); };
  if (spec.ranks < 2 || std::ranges::any_of(environment, sets_it)) return;
  environment.push_back(fmt::format("{}{}", guard_name, guard_text));
}

}  // namespace mesh
