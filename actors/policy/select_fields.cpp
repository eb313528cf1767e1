// The table of fields, and how each is read from a member.
#include "policy/select_fields.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>

namespace mesh::selection {
namespace {

using Values = std::vector<Value>;

template <class Number>
Value value_of(Number number) {
  return static_cast<double>(number);
}

Value value_of(const std::string& text) {
  return text;
}

const msg::MemberRecord& record(const Subject& subject) {
  return subject.member->record.front();
}

const msg::Host* host(const Subject& subject) {
  return record(subject).host.empty() ? nullptr : &record(subject).host.front();
}

Reading read_name(const Subject& subject, std::string_view /*key*/) {
  return Values{value_of(record(subject).name)};
}

template <auto part>
Reading of_host(const Subject& subject, std::string_view /*key*/) {
  if (host(subject) == nullptr) return std::nullopt;
  return Values{value_of(host(subject)->*part)};
}

template <auto list>
Reading count_of(const Subject& subject, std::string_view /*key*/) {
  if (host(subject) == nullptr) return std::nullopt;
  return Values{value_of((host(subject)->*list).size())};
}

template <auto list, auto part>
Reading of_each(const Subject& subject, std::string_view /*key*/) {
  if (host(subject) == nullptr) return std::nullopt;
  Values values;
  for (const auto& one : host(subject)->*list) values.push_back(value_of(one.*part));
  return values;
}

template <auto part>
Reading of_load(const Subject& subject, std::string_view /*key*/) {
  if (subject.member->load.empty()) return std::nullopt;
  const auto number = static_cast<double>(subject.member->load.front().*part);
  return number >= 0 ? Reading{Values{value_of(number)}} : std::nullopt;
}

Reading read_fast_cpus(const Subject& subject, std::string_view /*key*/) {
  if (host(subject) == nullptr) return std::nullopt;
  const auto& kinds = host(subject)->core_kinds;
  int best = 0;
  for (const msg::CoreKind& kind : kinds) best = std::max(best, kind.efficiency);
  std::uint64_t cpus = kinds.empty() ? host(subject)->cpus : 0;
  for (const msg::CoreKind& kind : kinds) cpus += kind.efficiency == best ? kind.cpus : 0;
  return Values{value_of(std::min<std::uint64_t>(cpus, host(subject)->cpus))};
}

Reading read_label(const Subject& subject, std::string_view key) {
  if (host(subject) == nullptr) return std::nullopt;
  for (const std::string& label : host(subject)->labels) {
    if (label.starts_with(key) && label.find('=') == key.size()) {
      return Values{value_of(label.substr(key.size() + 1))};
    }
  }
  return Values{};
}

Reading read_round_trip(const Subject& subject, std::string_view peer) {
  if (record(subject).name == peer) return Values{value_of(0)};
  if (subject.fleet == nullptr || subject.member->load.empty()) return std::nullopt;
  for (const msg::MemberView& other : subject.fleet->members) {
    if (other.record.front().name != peer) continue;
    for (const msg::RoundTrip& trip : subject.member->load.front().round_trips) {
      if (trip.peer() == other.record.front().id) {
        return Values{value_of(static_cast<double>(trip.us()) * 1e3)};
      }
    }
  }
  return std::nullopt;
}

using msg::Host;
using msg::Load;

constexpr std::array<Field, 22> fields{{
    {"name", Type::text, read_name},
    {"hostname", Type::text, of_host<&Host::hostname>},
    {"arch", Type::text, of_host<&Host::arch>},
    {"cpus", Type::number, of_host<&Host::cpus>},
    {"cpus.fast", Type::number, read_fast_cpus},
    {"core.kind", Type::text, of_each<&Host::core_kinds, &msg::CoreKind::name>},
    {"core.kinds", Type::number, count_of<&Host::core_kinds>},
    {"numa.nodes", Type::number, of_host<&Host::numa_nodes>},
    {"mem", Type::size, of_host<&Host::mem_bytes>},
    {"gpus", Type::number, count_of<&Host::gpus>},
    {"gpu.mem", Type::size, of_each<&Host::gpus, &msg::Gpu::mem_bytes>},
    {"gpu.model", Type::text, of_each<&Host::gpus, &msg::Gpu::model>},
    {"label.", Type::label, read_label},
    {"cpu.use", Type::percent, of_load<&Load::cpu_use>},
    {"cpu.foreign", Type::percent, of_load<&Load::cpu_foreign>},
    {"cpu.pressure", Type::percent, of_load<&Load::cpu_pressure>},
    {"mem.free", Type::size, of_load<&Load::mem_free_bytes>},
    {"mem.pressure", Type::percent, of_load<&Load::mem_pressure>},
    {"disk.free", Type::size, of_load<&Load::disk_free_bytes>},
    {"gpu.share", Type::percent, of_load<&Load::gpu_share>},
    {"busy", Type::flag, of_load<&Load::busy>},
    {"rtt.", Type::duration, read_round_trip},
}};

/// Words that are far from their fields in spelling.
constexpr std::array<std::pair<std::string_view, std::string_view>, 9> synonyms{
    {{"memory", "mem"},
     {"ram", "mem"},
     {"cores", "cpus"},
     {"host", "hostname"},
     {"disk", "disk.free"},
     {"load", "cpu.use"},
     {"numa", "numa.nodes"},
     {"gpu.memory", "gpu.mem"},
     {"architecture", "arch"}}};

std::string shown(const Field& field) {
  if (!field.name.ends_with('.')) return std::string{field.name};
  return fmt::format("{}{}", field.name, field.type == Type::label ? "KEY" : "MEMBER");
}

/// The letters that must be added, dropped or changed.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t changed = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({changed, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

const Field* find_field(std::string_view word) {
  for (const Field& field : fields) {
    const bool keyed = field.name.ends_with('.');
    if (keyed ? word.starts_with(field.name) && word != field.name : word == field.name) {
      return &field;
    }
  }
  return nullptr;
}

std::string nearest_field(std::string_view word) {
  std::string lower{word};
  for (char& letter : lower) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  for (const auto& [other, name] : synonyms) {
    if (lower == other) return std::string{name};
  }
  const std::size_t dot = std::min(word.find('.'), word.size());
  const std::string_view key = word.substr(std::min(dot + 1, word.size()));
  std::string nearest;
  std::size_t least = 3;
  for (const Field& field : fields) {
    const bool keyed = field.name.ends_with('.');
    const std::size_t distance =
        edit_distance(keyed ? lower.substr(0, dot) + '.' : lower, field.name);
    if (distance >= least || 2 * distance > field.name.size() - (keyed ? 1 : 0)) continue;
    least = distance;
    nearest = keyed && !key.empty() ? fmt::format("{}{}", field.name, key) : shown(field);
  }
  return nearest;
}

std::string field_names() {
  std::string names;
  for (const Field& field : fields) names += (names.empty() ? "" : ", ") + shown(field);
  return names;
}

}  // namespace mesh::selection
