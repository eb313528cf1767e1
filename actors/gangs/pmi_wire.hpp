// The text of the PMI-1 wire protocol, by which MPICH's processes find each other, and its limits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/ids.hpp"
#include "base/time.hpp"
#include "schema/pmi.hpp"

namespace mesh {

struct PmiLimits {
  /// What get_maxes answers, as MPICH's own launcher does. Each counts a closing null.
  static constexpr std::size_t name_bytes = 256;
  static constexpr std::size_t key_bytes = 64;
  static constexpr std::size_t value_bytes = 1024;
  /// MPICH 4.0 cuts a value down to what fits in a line of 1,024 bytes beside any name and key.
  static constexpr std::size_t mapping_bytes = 640;
  /// Of a request, and of all that a process sends ahead of its answers.
  static constexpr std::size_t line_bytes = 4096;

  /// What one rank puts between two barriers, and what all put in a launch.
  static constexpr std::size_t put_bytes = 256 * 1024;
  static constexpr std::size_t space_bytes = 32 * 1024 * 1024;
  /// The most that the hub sends at once: the addresses of about 30 ranks.
  static constexpr std::size_t page_bytes = 16 * 1024;
  /// What a rank keeps of the others' pairs, and the hub of a launch that it has yet to begin.
  static constexpr std::size_t kept_bytes = 1024 * 1024;

  /// The pause before a repeat doubles, since a barrier may wait long for a slow rank.
  static constexpr Duration first_repeat = 200ms;
  static constexpr Duration slowest_repeat = 1600ms;
};

/// What a pair counts towards the limits.
std::size_t pmi_bytes(const std::string& key, const std::string& value);
std::size_t pmi_bytes(const std::vector<msg::PmiPair>& pairs);

struct PmiRequest {
  enum class Verb : std::uint8_t {
    init,
    get_maxes,
    get_appnum,
    get_my_kvsname,
    get_universe_size,
    put,
    get,
    barrier_in,
    abort,
    finalize
  };

  Verb verb = Verb::init;
  std::string key;
  /// Of a put, or an abort's message.
  std::string value;
  int exit_code = 1;
};

/// Reads a line without its end. The error says why the rank that sent it cannot go on.
Result<PmiRequest> parse_pmi_request(std::string_view line);

/// The value of PMI_process_mapping for ranks on these members, or nothing if it would be too long.
std::optional<std::string> pmi_process_mapping(const std::vector<MemberId>& members);

}  // namespace mesh
