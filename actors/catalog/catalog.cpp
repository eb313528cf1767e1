// Walks messages by FlatBuffers' type tables, and states by their fields.
#include "catalog/catalog.hpp"

#include <flatbuffers/minireflect.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/error.hpp"
#include "base/known_kinds.hpp"
#include "base/units.hpp"
#include "schema/all_kinds.hpp"

namespace mesh {
namespace {

using flatbuffers::ElementaryType;
using flatbuffers::TypeTable;

constexpr std::size_t max_elements_shown = 8;
constexpr std::size_t max_text_shown = 120;
constexpr int max_nesting = 8;
/// A state is printed on its actor's thread, and a message is walked byte by byte.
constexpr std::size_t max_state_message_bytes = std::size_t{64} << 10U;
constexpr std::size_t max_state_text_bytes = std::size_t{1} << 20U;

const KnownKind* find_kind(Kind kind) {
  static const KnownKinds kinds = [] {
    KnownKinds all;
    add_all_kinds(all);
    return all;
  }();
  const auto found = kinds.find(kind);
  return found == kinds.end() ? nullptr : &found->second;
}

std::string in_quotes(std::string_view text) {
  std::string shown = "\"";
  for (const char letter : text.substr(0, max_text_shown)) {
    const auto code = static_cast<unsigned char>(letter);
    const bool plain = code >= ' ' && code < 0x7F && letter != '"' && letter != '\\';
    shown += plain ? std::string(1, letter) : fmt::format("\\x{:02x}", code);
  }
  return shown + (text.size() > max_text_shown ? "\"..." : "\"");
}

class Printer final : public flatbuffers::IterationVisitor {
 public:
  std::string text;
  std::vector<JobId> jobs;

  void print(Kind kind, ByteView bytes, int depth) {
    const KnownKind* known = find_kind(kind);
    text += name_of(kind);
    // A copy lies on a boundary, as FlatBuffers needs.
    const Bytes aligned = to_bytes(bytes);
    if (known == nullptr || depth > max_nesting || !known->verify(aligned)) {
      text += fmt::format(" ({} bytes that cannot be read)", bytes.size());
      return;
    }
    text += ' ';
    depth_ = depth;
    flatbuffers::IterateFlatBuffer(aligned.data(), known->type, this);
  }

  void StartSequence() override { open("{"); }
  void EndSequence() override { close("}"); }
  void StartVector() override { open("["); }
  void EndVector() override {
    const bool was_cut = levels_.back().cut;
    if (was_cut && std::count_if(levels_.begin(), levels_.end(), is_muted) == 1) {
      text += fmt::format(", ... {} in all", levels_.back().count);
    }
    close("]");
  }

  void Field(std::size_t /*index*/, std::size_t /*set_index*/, ElementaryType type, bool is_vector,
             const TypeTable* table, const char* name, const std::uint8_t* value) override {
    Level& level = levels_.back();
    level.hidden = false;
    if (value == nullptr) return;
    const std::string_view field = name;
    if (table == wire::JobIdTypeTable() && !is_vector)
      jobs.push_back(JobId{read<std::uint64_t>(value)});
    if (field == "kind" && type == flatbuffers::ET_UINT) {
      inner_kind_ = read<Kind>(value);
      level.hidden = true;
      return;
    }
    add(fmt::format("{}{}: ", level.count++ == 0 ? "" : ", ", field));
    if (is_vector && type == flatbuffers::ET_UCHAR && table == nullptr) {
      add_bytes(field, value);
    } else if (field == "env" || field == "token" || field == "key" || field.ends_with("_key")) {
      if (type != flatbuffers::ET_STRING) return;
      add("(left out)");
    } else {
      return;
    }
    level.hidden = true;
  }

  void Element(std::size_t index, ElementaryType /*type*/, const TypeTable* /*table*/,
               const std::uint8_t* /*value*/) override {
    levels_.back().count = index + 1;
    levels_.back().cut = index >= max_elements_shown;
    if (index > 0) add(", ");
  }

  void UType(std::uint8_t value, const char* name) override { number(value, name); }
  void Bool(bool value) override { add(value ? "true" : "false"); }
  void Char(std::int8_t value, const char* name) override { number(value, name); }
  void UChar(std::uint8_t value, const char* name) override { number(value, name); }
  void Short(std::int16_t value, const char* name) override { number(value, name); }
  void UShort(std::uint16_t value, const char* name) override { number(value, name); }
  void Int(std::int32_t value, const char* name) override { number(value, name); }
  void UInt(std::uint32_t value, const char* name) override { number(value, name); }
  void Long(std::int64_t value) override { number(value, nullptr); }
  void ULong(std::uint64_t value) override { number(value, nullptr); }
  void Float(float value) override { number(value, nullptr); }
  void Double(double value) override { number(value, nullptr); }
  void String(const flatbuffers::String* value) override {
    if (!muted()) add(in_quotes({value->c_str(), value->size()}));
  }

 private:
  /// A table or a vector that is being walked.
  struct Level {
    std::size_t count = 0;
    /// The field in hand, or the rest of the vector, is not shown.
    bool hidden = false;
    bool cut = false;
  };

  template <class T>
  static T read(const std::uint8_t* value) {
    return flatbuffers::ReadScalar<T>(value);
  }

  static bool is_muted(const Level& level) { return level.hidden || level.cut; }
  bool muted() const { return std::any_of(levels_.begin(), levels_.end(), is_muted); }

  void add(std::string_view words) {
    if (!muted()) text += words;
  }

  template <class Number>
  void number(Number value, const char* name) {
    if (!muted()) add(name != nullptr ? std::string{name} : fmt::format("{}", value));
  }

  void open(std::string_view bracket) {
    add(bracket);
    levels_.emplace_back();
  }

  void close(std::string_view bracket) {
    levels_.pop_back();
    add(bracket);
  }

  void add_bytes(std::string_view field, const std::uint8_t* offset) {
    const std::uint8_t* vector = offset + read<flatbuffers::uoffset_t>(offset);
    const ByteView bytes{vector + sizeof(flatbuffers::uoffset_t),
                         read<flatbuffers::uoffset_t>(vector)};
    const Kind kind =
        field == "spec" ? kind_named("mesh.wire.JobSpec") : std::exchange(inner_kind_, 0);
    if (field != "body" && field != "spec") return add(fmt::format("({} bytes)", bytes.size()));
    Printer inner;
    inner.print(kind, bytes, depth_ + 1);
    jobs.insert(jobs.end(), inner.jobs.begin(), inner.jobs.end());
    add(inner.text);
  }

  std::vector<Level> levels_;
  Kind inner_kind_ = 0;
  int depth_ = 0;
};

class StatePrinter final : public Archive {
 public:
  explicit StatePrinter(std::size_t max_elements) : max_elements_(max_elements) {}

  bool loads() const override { return false; }
  void number(std::string_view name, Number sort, std::uint64_t& bits) override {
    line(name, [&] { return number_text(sort, bits); });
  }
  void text(std::string_view name, std::string& text) override {
    line(name, [&] { return in_quotes(text); });
  }
  void bytes(std::string_view name, Bytes& bytes) override {
    line(name, [&] { return fmt::format("({} bytes)", bytes.size()); });
  }
  void message(std::string_view name, Payload& message) override {
    line(name, [&] {
      const std::size_t size = message.bytes().size();
      if (size <= max_state_message_bytes) return message.kind() == 0 ? "none" : to_text(message);
      return fmt::format("{} ({} bytes)", name_of(message.kind()), size);
    });
  }
  void begin_record(std::string_view name) override {
    const bool shown = open_.empty() || line(name, [] { return std::string{}; });
    open_.push_back(shown ? SIZE_MAX : 0);
  }
  void begin_list(std::string_view name, std::size_t& count) override {
    const bool shown = line(name, [&] { return count == 0 ? "none" : fmt::format("({})", count); });
    open_.push_back(shown ? max_elements_ : 0);
  }
  void end() override { open_.pop_back(); }

  std::string printed;

 private:
  static std::string number_text(Number sort, std::uint64_t bits) {
    const auto value = static_cast<std::int64_t>(bits);
    switch (sort) {
      case Number::integer:
        return fmt::format("{}", value);
      case Number::real:
        return fmt::format("{:g}", std::bit_cast<double>(bits));
      case Number::flag:
        return bits != 0 ? "true" : "false";
      case Number::duration:
        return format_duration(Duration{value});
      case Number::instant:
        return fmt::format("at {:.6f}s", to_seconds(Duration{value}));
      default:
        return fmt::format("{}", bits);
    }
  }

  template <class Words>
  bool line(std::string_view name, Words words) {
    if (open_.back() == 0 || printed.size() >= max_state_text_bytes) return false;
    --open_.back();
    const std::string value = words();
    printed +=
        fmt::format("{:{}}{}{}{}\n", "", 2 * (open_.size() - 1),
                    name.empty() ? "-" : std::string{name} + ":", value.empty() ? "" : " ", value);
    if (printed.size() >= max_state_text_bytes) printed += "... the rest is left out\n";
    return true;
  }

  std::size_t max_elements_;
  /// For each record or list that is open, how many more of its parts are shown.
  std::vector<std::size_t> open_;
};

Printer printed(const Payload& message) {
  Printer printer;
  printer.print(message.kind(), message.bytes(), 0);
  return printer;
}

}  // namespace

std::string name_of(Kind kind) {
  const KnownKind* known = find_kind(kind);
  return known != nullptr ? std::string{known->name} : fmt::format("{:08x}", kind);
}

std::string name_of(const Address& address) {
  const std::string role = wire::EnumNameRole(address.role);
  return address.key == 0 ? role : fmt::format("{}/{}", role, address.key);
}

std::string to_text(const Payload& message) {
  return printed(message).text;
}

std::vector<JobId> jobs_in(const Payload& message) {
  return printed(message).jobs;
}

std::string state_text(Actor& actor, std::size_t max_elements) {
  StatePrinter printer(max_elements);
  actor.show_state(printer);
  return std::move(printer.printed);
}

}  // namespace mesh
