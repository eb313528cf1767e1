// Reads the double's settings.
#include "settings.hpp"

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <memory>

namespace fake {

std::string beside_settings(const std::string& suffix) {
  // Remembered, because a worker may clear its environment.
  static std::string path;
  if (const char* given = std::getenv("MESH_FAKE_GPUS")) path = given;
  return path.empty() ? path : path + suffix;
}

std::string read_all(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "re"), std::fclose);
  std::string text;
  std::array<char, 4096> block{};
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    text.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
  }
  return text;
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t start = 0; start < text.size(); start += parts.back().size() + 1) {
    parts.push_back(text.substr(start, text.find(separator, start) - start));
  }
  return parts;
}

std::vector<std::string> files_in(const std::string& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(folder.c_str()), ::closedir);
  std::vector<std::string> paths;
  while (const dirent* entry = listing ? ::readdir(listing.get()) : nullptr) {
    paths.push_back(folder + "/" + entry->d_name);
  }
  return paths;
}

Settings::Settings() {
  for (const std::string& line : split(read_all(beside_settings("")), '\n')) {
    values_[line.substr(0, line.find('='))] = line.substr(line.find('=') + 1);
  }
}

std::string Settings::text(const std::string& key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? "" : found->second;
}

std::uint64_t Settings::number(const std::string& key, std::uint64_t otherwise) const {
  return text(key).empty() ? otherwise : std::stoull(text(key));
}

std::vector<std::uint64_t> Settings::list(const std::string& key) const {
  std::vector<std::uint64_t> numbers;
  for (const std::string& part : split(text(key), ',')) numbers.push_back(std::stoull(part));
  return numbers;
}

bool Settings::lists(const std::string& key, std::uint64_t number) const {
  const auto numbers = list(key);
  return std::find(numbers.begin(), numbers.end(), number) != numbers.end();
}

int Settings::misbehave(const std::string& key) const {
  if (text(key) == "crash") std::abort();
  while (Settings{}.text(key) == "hang") ::usleep(20'000);
  return static_cast<int>(Settings{}.number(key));
}

}  // namespace fake
