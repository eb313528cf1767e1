// Checks the value of each option, wherever it came from.
#include "options.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>

#include "base/units.hpp"
#include "fleet/register.hpp"
#include "net/endpoint.hpp"
#include "net/token.hpp"
#include "policy/amounts.hpp"

namespace mesh {
namespace {

/// More than any host has, and few enough that sums over a fleet stay small.
constexpr std::int64_t max_cpus = 65536;
constexpr std::size_t max_labels = 32;
constexpr std::size_t max_label_bytes = 128;
/// The value that makes a member forget a remembered flag.
constexpr std::string_view by_default = "auto";

template <class Checked>
Result<> keep(std::optional<std::string>& option, const std::string& value, const Checked& check) {
  if (!check) return check.error();
  option = value;
  return {};
}

Result<> set_cpus(NodeOptions& options, const std::string& value) {
  std::int64_t cpus = -1;
  const char* end = value.data() + value.size();
  const bool whole = std::from_chars(value.data(), end, cpus).ptr == end;
  if (value != by_default && (!whole || cpus < 0 || cpus > max_cpus)) {
    return bad_input("'{}' is not a whole number from 0 to {}", value, max_cpus);
  }
  options.cpus = cpus;
  return {};
}

Result<> set_size(std::optional<std::int64_t>& option, const std::string& value) {
  if (value == by_default) {
    option = -1;
    return {};
  }
  const auto size = parse_size(value);
  if (!size) return size.error();
  constexpr std::uint64_t most = std::numeric_limits<std::int64_t>::max();
  option = static_cast<std::int64_t>(std::min(*size, most));
  return {};
}

Result<> set_gpus(NodeOptions& options, const std::string& value) {
  if (value.empty()) return bad_input("the list is empty; say all, none, or cards such as 0,2");
  options.gpus = value == by_default ? "" : value;
  return {};
}

Result<> set_blob_grace(NodeOptions& options, const std::string& value) {
  if (value == by_default) {
    options.blob_grace_ms = -1;
    return {};
  }
  const auto grace = parse_duration(value);
  if (!grace) return grace.error();
  if (*grace < 1s)
    return bad_input("'{}' would leave no time for a submit; give 1s or more", value);
  options.blob_grace_ms = static_cast<std::int64_t>(to_ms(*grace));
  return {};
}

Result<> set_advertise(NodeOptions& options, const std::string& value) {
  if (value == by_default) {
    options.advertise = "";
    return {};
  }
  const auto endpoint = parse_endpoint(value);
  if (endpoint && endpoint->wildcard()) {
    return bad_input("nobody can dial {}; name one address of this host", value);
  }
  return keep(options.advertise, value, endpoint);
}

Result<> set_http(NodeOptions& options, const std::string& value) {
  if (value != "off") return keep(options.http, value, parse_endpoint(value));
  options.http = "";
  return {};
}

Result<> add_label(NodeOptions& options, const std::string& value) {
  std::vector<std::string>& labels = options.labels ? *options.labels : options.labels.emplace();
  if (value.empty()) return {};
  const std::size_t equals = value.find('=');
  const auto blank = [](unsigned char letter) { return letter <= ' '; };
  if (equals == 0 || equals == std::string::npos || value.size() > max_label_bytes ||
      std::any_of(value.begin(), value.begin() + static_cast<std::ptrdiff_t>(equals), blank)) {
    return bad_input("'{}' is not KEY=VALUE, such as rack=3, of at most {} bytes", value,
                     max_label_bytes);
  }
  const std::string key = value.substr(0, equals + 1);
  std::erase_if(labels, [&](const std::string& label) { return label.starts_with(key); });
  if (labels.size() == max_labels) return bad_input("a member has at most {} labels", max_labels);
  labels.push_back(value);
  return {};
}

Result<> add_resource(NodeOptions& options, const std::string& value) {
  auto& resources = options.resources ? *options.resources : options.resources.emplace();
  if (value.empty()) return {};
  const auto amount = parse_resource(value);
  if (!amount) return amount.error();
  std::erase_if(resources, [&](const auto& one) { return one.starts_with(amount->name + "="); });
  if (resources.size() == max_named_resources) {
    return bad_input("a member has at most {} resources", max_named_resources);
  }
  resources.push_back(value);
  return {};
}

Result<msg::WhenBusy> when_busy_named(std::string_view name) {
  for (const msg::WhenBusy choice : wire::EnumValuesWhenBusy()) {
    if (name == wire::EnumNameWhenBusy(choice)) return choice;
  }
  return bad_input("'{}' is not one of finish, evict and ignore", name);
}

}  // namespace

std::optional<log::Level> log_level_named(std::string_view name) {
  constexpr std::array<std::string_view, 5> names{"debug", "info", "warning", "error", "off"};
  const auto* found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) return std::nullopt;
  return static_cast<log::Level>(found - names.begin());
}

Result<> set_option(NodeOptions& options, std::string_view key, const std::string& value) {
  if (key == "name") return keep(options.name, value, check_member_name(value));
  if (key == "listen") return keep(options.listen, value, parse_endpoint(value));
  if (key == "advertise") return set_advertise(options, value);
  if (key == "join") {
    const auto claims = read_token(value);
    return keep(options.join, value, claims ? check_is_for_member(*claims) : claims.error());
  }
  if (key == "cpus") return set_cpus(options, value);
  if (key == "mem") return set_size(options.mem_bytes, value);
  if (key == "blob-quota") return set_size(options.blob_quota_bytes, value);
  if (key == "blob-grace") return set_blob_grace(options, value);
  if (key == "gpus") return set_gpus(options, value);
  if (key == "label") return add_label(options, value);
  if (key == "resource") return add_resource(options, value);
  if (key == "when-busy") return keep(options.when_busy, value, when_busy_named(value));
  if (key == "http") return set_http(options, value);
  if (key == "http-cert" || key == "http-key") {
    (key == "http-key" ? options.http_key : options.http_cert) = value;
    return {};
  }
  if (key == "dir") {
    if (value.empty()) return bad_input("the folder's name is empty");
    options.dir = value;
    return {};
  }
  if (key == "log-level") {
    if (!log_level_named(value)) {
      return bad_input("'{}' is not one of debug, info, warning, error and off", value);
    }
    options.log_level = value;
    return {};
  }
  return bad_input(
      "there is no such key; the keys are dir, name, listen, advertise, join, cpus, mem, gpus, "
      "label, resource, http, http-cert, http-key, "
      "when-busy, blob-quota, blob-grace, no-root-work, trace and log-level");
}

msg::MemberFlags override_flags(msg::MemberFlags remembered, const NodeOptions& options) {
  if (options.advertise) remembered.advertise = *options.advertise;
  if (options.cpus) remembered.cpus = *options.cpus;
  if (options.mem_bytes) remembered.mem_bytes = *options.mem_bytes;
  if (options.gpus) remembered.gpus = *options.gpus;
  if (options.blob_quota_bytes) remembered.blob_quota_bytes = *options.blob_quota_bytes;
  if (options.blob_grace_ms) remembered.blob_grace_ms = *options.blob_grace_ms;
  if (options.labels) remembered.labels = *options.labels;
  if (options.resources) remembered.resources = *options.resources;
  if (options.log_level) remembered.log_level = *options.log_level;
  if (options.when_busy) remembered.when_busy = *options.when_busy;
  if (options.no_root_work) remembered.no_root_work = *options.no_root_work;
  return remembered;
}

BlobLimits blob_limits_of(const msg::MemberFlags& flags) {
  BlobLimits limits;
  if (flags.blob_quota_bytes >= 0) limits.quota_bytes = flags.blob_quota_bytes;
  if (flags.blob_grace_ms > 0) limits.grace = flags.blob_grace_ms * 1ms;
  return limits;
}

msg::WhenBusy when_busy_of(const msg::MemberFlags& flags, const NodeOptions& options) {
  if (options.automatic) return msg::WhenBusy::ignore;
  const auto named = when_busy_named(flags.when_busy);
  return named ? *named : msg::WhenBusy::finish;
}

}  // namespace mesh
