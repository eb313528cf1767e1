// Writes and reads parts, with one copy of their content on the way in and none on the way out.
#include "exec/input_part.hpp"

#include <algorithm>
#include <cstring>

#include "base/formats.hpp"
#include "base/units.hpp"
#include "schema/inputs.hpp"

namespace mesh {
namespace {

/// The default of the field, so it is not written.
constexpr std::uint32_t part_format = 1;
constexpr std::size_t part_word = sizeof(std::uint64_t);

std::uint8_t* put_part_word(std::uint8_t* place, std::uint64_t number) {
  number = flatbuffers::EndianScalar(number);
  std::memcpy(place, &number, part_word);
  return place + part_word;
}

std::uint64_t part_word_at(ByteView bytes, std::uint64_t index) {
  std::uint64_t number = 0;
  std::memcpy(&number, &bytes[index * part_word], part_word);
  return flatbuffers::EndianScalar(number);
}

ByteView part_field(const flatbuffers::Vector<std::uint8_t>* field) {
  return field == nullptr ? ByteView{} : ByteView{field->data(), field->size()};
}

Error damaged_part() {
  return failure("a part of the job's inputs is damaged");
}

Error newer_part(std::uint32_t format) {
  return newer_format("a part of the job's inputs", format, part_format);
}

/// Reads numbers until one cannot be had, and gives zeros from then on.
class PartProbe {
 public:
  explicit PartProbe(const ReadBlob& read) : read_(read) {}

  Bytes bytes_at(std::uint64_t offset, std::size_t size) {
    if (trouble_ || size == 0) return Bytes(size);
    auto bytes = read_(offset, size);
    if (bytes && bytes->size() == size) return std::move(*bytes);
    trouble_ = bytes ? damaged_part() : bytes.error();
    return Bytes(size);
  }

  template <class Number>
  Number number_at(std::uint64_t offset) {
    return flatbuffers::ReadScalar<Number>(bytes_at(offset, sizeof(Number)).data());
  }

  /// Where the content of `list` starts.
  std::uint64_t find_list() {
    if (const std::uint64_t field = find_field(wire::InputPart::VT_FORMAT); field != 0) {
      const auto format = number_at<std::uint32_t>(field);
      if (format > part_format) trouble_ = newer_part(format);
    }
    const std::uint64_t field = find_field(wire::InputPart::VT_LIST);
    return field + number_at<flatbuffers::uoffset_t>(field) + sizeof(flatbuffers::uoffset_t);
  }

  const std::optional<Error>& trouble() const { return trouble_; }

 private:
  /// Through the root table's vtable. 0 for a field that was left out.
  std::uint64_t find_field(flatbuffers::voffset_t slot) {
    const std::uint64_t table = number_at<flatbuffers::uoffset_t>(0);
    const std::int64_t distance = number_at<flatbuffers::soffset_t>(table);
    const std::uint64_t slots = table - static_cast<std::uint64_t>(distance);
    if (slot >= number_at<flatbuffers::voffset_t>(slots)) return 0;
    const auto offset = number_at<flatbuffers::voffset_t>(slots + slot);
    return offset == 0 ? 0 : table + offset;
  }

  const ReadBlob& read_;
  std::optional<Error> trouble_;
};

}  // namespace

Result<Bytes> encode_part(std::string_view shared, std::span<const std::string_view> items) {
  std::uint64_t item_bytes = 0;
  for (const std::string_view item : items) item_bytes += item.size();
  const std::uint64_t size = part_bytes_for(items.size(), shared.size() + item_bytes);
  if (size > max_part_bytes) {
    return bad_input("these inputs take {}, over the limit of {} for one add; add fewer at once",
                     format_size(size), format_size(max_part_bytes));
  }
  flatbuffers::FlatBufferBuilder builder(size);
  std::uint8_t* place = nullptr;
  const auto list =
      builder.CreateUninitializedVector((items.size() + 1) * part_word + item_bytes, &place);
  place = put_part_word(place, items.size());
  std::uint64_t end = 0;
  for (const std::string_view item : items) place = put_part_word(place, end += item.size());
  for (const std::string_view item : items) place = std::ranges::copy(as_bytes(item), place).out;
  const auto common = builder.CreateUninitializedVector(shared.size(), &place);
  std::ranges::copy(as_bytes(shared), place);
  const flatbuffers::uoffset_t table = builder.StartTable();
  builder.AddOffset(wire::InputPart::VT_LIST, list);
  builder.AddOffset(wire::InputPart::VT_SHARED, common);
  builder.Finish(flatbuffers::Offset<wire::InputPart>(builder.EndTable(table)));
  return to_bytes({builder.GetBufferPointer(), builder.GetSize()});
}

Result<PartView> PartView::open(ByteView encoded) {
  if (encoded.size() > max_part_bytes ||
      reinterpret_cast<std::uintptr_t>(encoded.data()) % alignof(flatbuffers::uoffset_t) != 0) {
    return damaged_part();
  }
  flatbuffers::Verifier verifier(encoded.data(), encoded.size());
  if (!verifier.VerifyBuffer<wire::InputPart>(nullptr)) return damaged_part();
  const auto* table = flatbuffers::GetRoot<wire::InputPart>(encoded.data());
  if (table->format() > part_format) return newer_part(table->format());
  const ByteView list = part_field(table->list());
  if (list.size() < part_word || part_word_at(list, 0) >= list.size() / part_word)
    return damaged_part();
  PartView part;
  part.count_ = part_word_at(list, 0);
  part.shared_ = as_text(part_field(table->shared()));
  part.ends_ = list.subspan(part_word, part.count_ * part_word);
  part.items_ = as_text(list.subspan(part_word + part.ends_.size()));
  return part;
}

std::optional<std::string_view> PartView::item(std::uint64_t index) const {
  if (index >= count_) return std::nullopt;
  const std::uint64_t start = index == 0 ? 0 : part_word_at(ends_, index - 1);
  const std::uint64_t end = part_word_at(ends_, index);
  if (start > end || end > items_.size()) return std::nullopt;
  return items_.substr(start, end - start);
}

Result<std::optional<std::string>> read_part_item(const ReadBlob& read, std::uint64_t index,
                                                  std::size_t most_bytes) {
  PartProbe probe(read);
  const std::uint64_t list = probe.find_list();
  const auto count = probe.number_at<std::uint64_t>(list);
  const auto start = index == 0 ? 0 : probe.number_at<std::uint64_t>(list + index * part_word);
  const auto end = probe.number_at<std::uint64_t>(list + (index + 1) * part_word);
  std::optional<std::string> item;
  if (start <= end && end - start <= most_bytes) {
    item = as_text(probe.bytes_at(list + (count + 1) * part_word + start, end - start));
  }
  if (const auto& trouble = probe.trouble()) return *trouble;
  if (index >= count || start > end) return damaged_part();
  return item;
}

}  // namespace mesh
