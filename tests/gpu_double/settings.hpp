// What the test double pretends, read anew at each use from the file that MESH_FAKE_GPUS names.
//
// Each line is key=value. Lists have commas, and cards count from 0 before CUDA_VISIBLE_DEVICES.
//
//   cards=1  driver=13000  capability=90  memory=268435456  use=0
//   init=, nvml=        `hang`, `crash`, or the status that cuInit or each NVML call returns
//   foreign=, graphics= the cards with somebody else's compute process, or a display server
//   host_pids=1         NVML gives ids that mean nothing here, as it does in a container
//   broken=             the cards on which every kernel fails
//   module_error=       the status with which any module but mesh's own fails to load
//   no_jit=1            PTX cannot be compiled
//   allocation_limit=   a larger allocation is out of memory, though there seems to be room
//   launch_limit=       a launch of more items is out of memory
//   fault_at=           the items that touch an illegal address
//   fault_once_at=      the same, but each only the first time that it runs
//   hang_at=            the items that run for as long as they are listed
//
// Beside the file, FILE.launches gets a line "card stream first count" for each launch of
// mesh_gpu_run, and FILE.context.CARD.PID stands for each context.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace fake {

class Settings {
 public:
  Settings();

  std::string text(const std::string& key) const;
  std::uint64_t number(const std::string& key, std::uint64_t otherwise = 0) const;
  std::vector<std::uint64_t> list(const std::string& key) const;
  bool lists(const std::string& key, std::uint64_t number) const;
  /// Hangs, crashes or returns a status, as the key says.
  int misbehave(const std::string& key) const;

  int cards() const { return static_cast<int>(number("cards", 1)); }
  std::uint64_t driver() const { return number("driver", 13000); }
  std::uint64_t capability() const { return number("capability", 90); }
  std::uint64_t memory() const { return number("memory", std::uint64_t{256} << 20U); }

 private:
  std::map<std::string, std::string> values_;
};

/// The settings' path with a suffix, or empty if there is no such file.
std::string beside_settings(const std::string& suffix);
/// Empty if it cannot be read.
std::string read_all(const std::string& path);
std::vector<std::string> split(const std::string& text, char separator);
std::vector<std::string> files_in(const std::string& folder);

/// For up to ten cards.
inline std::string uuid_of(int card) {
  return "GPU-fa4e000" + std::to_string(card) + "-0102-0304-0506-0708090a0b0c";
}

}  // namespace fake
