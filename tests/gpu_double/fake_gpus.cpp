// Writes the double's settings, and reads what it leaves beside them.
#include "fake_gpus.hpp"

#include <csignal>
#include <cstdio>
#include <fstream>

#include "settings.hpp"

namespace mesh::test {

FakeGpus::FakeGpus(const std::string& folder, Values values)
    : path_(folder + "/fake-gpus"), values_(std::move(values)) {
  set("cards", values_.contains("cards") ? values_["cards"] : "1");
}

void FakeGpus::set(const std::string& key, const std::string& value) {
  values_[key] = value;
  std::ofstream file(path_ + ".new");
  for (const auto& [name, text] : values_) file << name << '=' << text << '\n';
  file.close();
  std::rename((path_ + ".new").c_str(), path_.c_str());
}

std::vector<std::string> FakeGpus::environment() const {
  return {"LD_LIBRARY_PATH=" MESH_GPU_DOUBLE, "MESH_FAKE_GPUS=" + path_};
}

std::vector<FakeGpus::Launch> FakeGpus::launches() const {
  std::ifstream journal(path_ + ".launches");
  std::vector<Launch> all;
  for (Launch one; journal >> one.card >> one.stream >> one.first >> one.count;) all.push_back(one);
  return all;
}

std::vector<int> FakeGpus::users(int card) const {
  const std::string prefix = path_ + ".context." + std::to_string(card) + ".";
  std::vector<int> ids;
  for (const std::string& path : fake::files_in(path_.substr(0, path_.rfind('/')))) {
    if (!path.starts_with(prefix)) continue;
    if (const int id = std::stoi(path.substr(prefix.size())); ::kill(id, 0) == 0) ids.push_back(id);
  }
  return ids;
}

std::string FakeGpus::uuid(int card) {
  return fake::uuid_of(card);
}

std::string FakeGpus::program(const std::string& twin) {
  return MESH_TWINS "/" + twin + ".ptx";
}

}  // namespace mesh::test
