// What a process is started with: its variables, and words in the form that exec takes.
#pragma once

#include <cstdlib>
#include <string>
#include <vector>

namespace mesh {

/// Empty when it is not set.
inline std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

/// They point into `words`, and the last is null.
inline std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace mesh
