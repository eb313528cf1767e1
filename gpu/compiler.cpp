// Finds an NVRTC that suits the driver, and runs it with the SDK's headers built in.
#include "gpu/compiler.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "base/sha256.hpp"
#include "gpu/cache.hpp"
#include "gpu/library.hpp"
#include "gpu/nvrtc_api.hpp"

namespace mesh::gpu {
namespace {

/// The first whose library is named by its major version alone, and the last that is looked for.
constexpr std::uint32_t oldest_major = 12;
constexpr std::uint32_t newest_major = 15;
/// Of the compiler's log, which has the first errors first.
constexpr std::size_t max_log_bytes = 1600;

constexpr const char* gpu_header =
#include "embedded/gpu.h.inc"
    ;
constexpr const char* tile_header =
#include "embedded/tile.h.inc"
    ;

struct Nvrtc {
  nvrtc::Api api;
  int major = 0;
  int minor = 0;
  /// Ascending, and not empty.
  std::vector<int> architectures;
};

std::optional<Nvrtc> open_nvrtc(const std::string& path) {
  Library library(path);
  Nvrtc found;
#define MESH_BIND(name, symbol, parameters) library.require(found.api.name, #symbol);
  MESH_NVRTC_FUNCTIONS(MESH_BIND)
#undef MESH_BIND
  library.require(found.api.error_text, "nvrtcGetErrorString");
  int count = 0;
  if (!library.problem().empty() ||
      found.api.version(&found.major, &found.minor) != nvrtc::success ||
      found.api.count_architectures(&count) != nvrtc::success || count <= 0) {
    return std::nullopt;
  }
  found.architectures.resize(static_cast<std::size_t>(count));
  if (found.api.architectures(found.architectures.data()) != nvrtc::success) return std::nullopt;
  // It asks the loader for its other half by name, and that may not know this folder.
  const Library builtins(fmt::format("{}libnvrtc-builtins.so.{}.{}",
                                     path.substr(0, path.rfind('/') + 1), found.major,
                                     found.minor));
  return found;
}

/// Prefers the newest whose code a driver of this major version runs.
Checked<Nvrtc> find_nvrtc(std::uint32_t driver_major) {
  if (const char* named = std::getenv("MESH_NVRTC")) {
    if (auto found = open_nvrtc(named)) return std::move(*found);
    return Trouble{Cause::unsupported,
                   fmt::format("NVRTC does not load from MESH_NVRTC={}; correct that", named)};
  }
  std::vector<std::uint32_t> majors;
  for (auto major = driver_major; major >= oldest_major; --major) majors.push_back(major);
  for (auto major = driver_major + 1; major <= newest_major; ++major) majors.push_back(major);
  std::vector<std::string> folders{"", "/usr/local/cuda/lib64/"};
  if (const char* home = std::getenv("CUDA_HOME"))
    folders.push_back(fmt::format("{}/lib64/", home));
  for (const std::uint32_t major : majors) {
    for (const std::string& folder : folders) {
      if (auto found = open_nvrtc(fmt::format("{}libnvrtc.so.{}", folder, major))) {
        return std::move(*found);
      }
    }
  }
  return Trouble{
      Cause::unsupported,
      "this host has no NVRTC to compile CUDA source; install CUDA 12 or later there, or "
      "submit a .fatbin"};
}

/// A text that NVRTC gives in two calls. Empty if either fails.
template <class Size, class Get>
std::string fetch(nvrtc::Program program, Size size_of, Get get) {
  std::size_t size = 0;
  if (size_of(program, &size) != nvrtc::success) return {};
  std::string text(size, '\0');
  return get(program, text.data()) == nvrtc::success ? text : std::string{};
}

/// A reason is one line, so this leaves out the quoted source and the count at the end.
std::string in_one_line(std::string_view log) {
  std::string reason;
  while (!log.empty() && reason.size() < max_log_bytes) {
    const std::string_view line = log.substr(0, log.find('\n'));
    log.remove_prefix(std::min(log.size(), line.size() + 1));
    if (line.empty() || line.front() == ' ' ||
        line.find(" detected in the compilation") != std::string_view::npos)
      continue;
    reason.append(reason.empty() ? "" : "; ").append(line);
  }
  return reason.substr(0, max_log_bytes);
}

Trouble complaint(const Nvrtc& compiler, nvrtc::Status status, const Program& program,
                  const std::string& whole_log) {
  const std::string log = in_one_line(whole_log.substr(0, whole_log.find('\0')));
  if (status == nvrtc::compilation_failed) {
    return {Cause::bad_program, fmt::format("{} does not compile: {}", program.name, log)};
  }
  return {status == nvrtc::out_of_memory ? Cause::no_room : Cause::unsupported,
          fmt::format("NVRTC {}.{} fails with {}: {}", compiler.major, compiler.minor,
                      compiler.api.error_text(status), log)};
}

std::vector<std::string> options_for(const Nvrtc& compiler, const std::string& target) {
  std::vector<std::string> options{"--gpu-architecture=" + target, "--std=c++17", "--device-int128",
                                   "--no-source-include",
                                   // So that results can equal a CPU's.
                                   "--fmad=false",
                                   // So that NVIDIA's tools can show where a kernel faulted.
                                   "--generate-line-info",
                                   // They could crowd an error out of the reason.
                                   "--disable-warnings"};
  // Its own cache would start the driver, even in a client.
  if (std::pair{compiler.major, compiler.minor} >= std::pair{12, 9})
    options.emplace_back("--no-cache");
  return options;
}

Checked<std::string> compile(const Nvrtc& compiler, const Program& program,
                             const std::string& target) {
  std::vector<const char*> names{"mesh/gpu.h", "mesh/tile.h"};
  std::vector<const char*> texts{gpu_header, tile_header};
  const std::string& bytes = program.bytes;
  bool is_name = true;
  for (std::size_t at = bytes.find('\0'); at != std::string::npos; at = bytes.find('\0', at + 1)) {
    (std::exchange(is_name, !is_name) ? names : texts).push_back(&bytes[at + 1]);
  }
  const nvrtc::Api& api = compiler.api;
  nvrtc::Program handle = nullptr;
  nvrtc::Status status = api.create(&handle, bytes.c_str(), program.name.c_str(),
                                    static_cast<int>(texts.size()), texts.data(), names.data());
  if (status != nvrtc::success) return complaint(compiler, status, program, "");
  const std::unique_ptr<nvrtc::Program, decltype(api.destroy)> owner(&handle, api.destroy);

  const std::vector<std::string> options = options_for(compiler, target);
  std::vector<const char*> words;
  words.reserve(options.size());
  for (const std::string& option : options) words.push_back(option.c_str());
  status = api.compile(handle, static_cast<int>(words.size()), words.data());
  if (status != nvrtc::success) {
    return complaint(compiler, status, program, fetch(handle, api.log_size, api.log));
  }
  std::string image = target.starts_with("sm_") ? fetch(handle, api.cubin_size, api.cubin)
                                                : fetch(handle, api.ptx_size, api.ptx);
  if (image.empty()) return Trouble{Cause::unsupported, "NVRTC gave no code for " + target};
  return image;
}

std::string key_of(const Nvrtc& compiler, const Program& program, const std::string& target) {
  std::vector<std::string> parts = options_for(compiler, target);
  parts.insert(parts.end(), {fmt::format("{}.{}", compiler.major, compiler.minor), gpu_header,
                             tile_header, program.name, program.bytes});
  Sha256 key;
  for (const std::string& part : parts) key.add(as_bytes(sha256(as_bytes(part))));
  return key.finish();
}

}  // namespace

Checked<std::string> compile_for(std::uint32_t capability, std::uint32_t cuda_version,
                                 const Program& program, const std::string& cache) {
  const auto compiler = find_nvrtc(std::min(cuda_version / 1000, newest_major));
  if (!compiler) return compiler.error();
  const std::string name = fmt::format("NVRTC {}.{}", compiler->major, compiler->minor);
  if (static_cast<std::uint32_t>(compiler->major) > cuda_version / 1000) {
    return Trouble{
        Cause::unsupported,
        fmt::format("the driver runs CUDA {}, which is too old for the code of {}; update it",
                    version_text(cuda_version), name)};
  }
  const auto& known = compiler->architectures;
  const auto later = std::upper_bound(known.begin(), known.end(), static_cast<int>(capability));
  if (later == known.begin()) {
    return Trouble{
        Cause::unsupported,
        fmt::format(
            "{} compiles for sm_{} and later, and the card is sm_{}; submit a .fatbin for it", name,
            known.front(), capability)};
  }
  const int nearest = *std::prev(later);
  const std::string target =
      fmt::format("{}_{}", nearest == static_cast<int>(capability) ? "sm" : "compute", nearest);
  const KernelCache kernels{cache};
  const std::string key = key_of(*compiler, program, target);
  if (auto image = kernels.find(key)) return std::move(*image);
  auto image = compile(*compiler, program, target);
  if (image) kernels.store(key, *image);
  return image;
}

Checked<std::string> compile_for_any_card(const Program& program) {
  const auto compiler = find_nvrtc(newest_major);
  if (!compiler) return compiler.error();
  return compile(*compiler, program, fmt::format("compute_{}", compiler->architectures.back()));
}

}  // namespace mesh::gpu
