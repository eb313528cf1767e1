// Reads the headers of fatbins, cubins and PTX.
#include "images.hpp"

#include <dlfcn.h>
#include <elf.h>

#include <algorithm>
#include <cstring>

#include "settings.hpp"

namespace fake {
namespace {

using namespace mesh::gpu::cuda;

constexpr std::uint32_t fatbin_magic = 0xba55ed50;
constexpr auto npos = std::string_view::npos;

template <class T>
T read(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

/// The driver is given no size, and believes the image.
std::string_view whole(const char* image) {
  if (std::strncmp(image, ELFMAG, SELFMAG) == 0) {
    const auto header = read<Elf64_Ehdr>(image);
    return {image, header.e_shoff + std::size_t{header.e_shnum} * header.e_shentsize};
  }
  if (std::strncmp(image, "\x50\xed\x55\xba", sizeof fatbin_magic) != 0) return image;
  return {image, read<std::uint16_t>(image + 6) + read<std::uint64_t>(image + 8)};
}

/// PTX 7 came with CUDA 11, and each later one with the next.
bool knows_ptx(const Settings& settings, std::uint64_t major) {
  return major + 4 <= settings.driver() / 1000;
}

Status judge_fatbin(std::string_view image, const Settings& settings) {
  Status status = no_binary_for_gpu;
  for (std::size_t at = read<std::uint16_t>(&image[6]); at + 32 <= image.size();) {
    const char* entry = &image[at];
    const bool is_ptx = read<std::uint16_t>(entry) == 1;
    const auto made_for = read<std::uint32_t>(entry + 28);
    if (made_for <= settings.capability()) {
      if (is_ptx ? knows_ptx(settings, read<std::uint16_t>(entry + 26))
                 : made_for / 10 == settings.capability() / 10) {
        return success;
      }
      if (is_ptx) status = unsupported_ptx_version;
    }
    at +=
        std::max<std::size_t>(32, read<std::uint32_t>(entry + 4) + read<std::uint64_t>(entry + 8));
  }
  return status;
}

std::uint64_t number_after(std::string_view text, std::string_view word) {
  const std::size_t place = text.find(word);
  return place == npos ? 0 : std::strtoull(&text[place + word.size()], nullptr, 10);
}

LoadedImage judge_ptx(std::string_view text, const Settings& settings) {
  const std::uint64_t version = number_after(text, ".version ");
  if (version == 0) return {invalid_image};
  if (settings.number("no_jit") != 0) return {jit_not_found};
  if (!knows_ptx(settings, version)) return {unsupported_ptx_version, "Unsupported .version"};
  if (number_after(text, ".target sm_") > settings.capability()) {
    return {invalid_ptx, "SM version specified by .target is higher than default SM version"};
  }
  // Whatever followed text that had no NUL would show here too.
  if (text[text.find_last_not_of(" \t\n")] != '}' && text.find(".file") == npos) {
    return {invalid_ptx, "ptxas application ptx input, line 1; fatal   : Parsing error"};
  }
  return {};
}

/// Each twin NAME.so has a file NAME.twin, with its source's name and the paths of its images.
std::string twin_for(std::string_view image) {
  for (const std::string& path : files_in(MESH_TWINS)) {
    if (!path.ends_with(".twin")) continue;
    const auto lines = split(read_all(path), '\n');
    const auto same = [&](const std::string& built) { return read_all(built).starts_with(image); };
    if (image.find(lines.at(0)) != npos || std::any_of(lines.begin() + 1, lines.end(), same)) {
      return path.substr(0, path.rfind('.')) + ".so";
    }
  }
  return {};
}

}  // namespace

LoadedImage load_image(const void* image) {
  const Settings settings;
  const std::string_view bytes = whole(static_cast<const char*>(image));
  LoadedImage loaded;
  if (bytes.size() >= sizeof fatbin_magic &&
      read<std::uint32_t>(static_cast<const char*>(image)) == fatbin_magic) {
    loaded.status = judge_fatbin(bytes, settings);
  } else if (!bytes.starts_with(ELFMAG)) {
    loaded = judge_ptx(bytes, settings);
  }
  if (loaded.status != success) return loaded;
  const std::string twin = twin_for(bytes);
  if (!twin.ends_with("/builtin.so"))
    loaded.status = static_cast<int>(settings.number("module_error"));
  if (!twin.empty()) loaded.twin = ::dlopen(twin.c_str(), RTLD_NOW);
  return loaded;
}

}  // namespace fake
