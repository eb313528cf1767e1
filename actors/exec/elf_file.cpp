// Walks ELF headers, in either width and byte order.
#include "exec/elf_file.hpp"

#include <elf.h>

#include <algorithm>
#include <climits>

#include "base/files.hpp"

namespace mesh {
namespace {

/// Several times the dynamic symbols of the largest libraries.
constexpr std::uint64_t max_table_bytes = std::uint64_t{64} << 20U;
constexpr std::size_t max_libraries = 1024;

}  // namespace

struct ElfFile::Layout {
  Field type, machine, segments, segment_count, sections, section_count;
  Field segment_type, segment_offset, segment_size;
  Field section_type, section_offset, section_size, section_link, section_address;
  Field symbol_name, symbol_section, symbol_value, symbol_size;
  std::size_t segment_bytes, section_bytes, symbol_bytes;

  template <class Header, class Segment, class Section, class Symbol>
  static constexpr Layout of() {
    return {{offsetof(Header, e_type), sizeof(Header::e_type)},
            {offsetof(Header, e_machine), sizeof(Header::e_machine)},
            {offsetof(Header, e_phoff), sizeof(Header::e_phoff)},
            {offsetof(Header, e_phnum), sizeof(Header::e_phnum)},
            {offsetof(Header, e_shoff), sizeof(Header::e_shoff)},
            {offsetof(Header, e_shnum), sizeof(Header::e_shnum)},
            {offsetof(Segment, p_type), sizeof(Segment::p_type)},
            {offsetof(Segment, p_offset), sizeof(Segment::p_offset)},
            {offsetof(Segment, p_filesz), sizeof(Segment::p_filesz)},
            {offsetof(Section, sh_type), sizeof(Section::sh_type)},
            {offsetof(Section, sh_offset), sizeof(Section::sh_offset)},
            {offsetof(Section, sh_size), sizeof(Section::sh_size)},
            {offsetof(Section, sh_link), sizeof(Section::sh_link)},
            {offsetof(Section, sh_addr), sizeof(Section::sh_addr)},
            {offsetof(Symbol, st_name), sizeof(Symbol::st_name)},
            {offsetof(Symbol, st_shndx), sizeof(Symbol::st_shndx)},
            {offsetof(Symbol, st_value), sizeof(Symbol::st_value)},
            {offsetof(Symbol, st_size), sizeof(Symbol::st_size)},
            sizeof(Segment),
            sizeof(Section),
            sizeof(Symbol)};
  }
};

std::optional<ElfFile> ElfFile::open(int descriptor) {
  static constexpr Layout narrow = Layout::of<Elf32_Ehdr, Elf32_Phdr, Elf32_Shdr, Elf32_Sym>();
  static constexpr Layout wide = Layout::of<Elf64_Ehdr, Elf64_Phdr, Elf64_Shdr, Elf64_Sym>();
  ElfFile file;
  file.descriptor_ = descriptor;
  file.header_ = file.read(0, sizeof(Elf64_Ehdr));
  if (file.header_.size() < sizeof(Elf64_Ehdr) || !as_text(file.header_).starts_with(ELFMAG)) {
    return std::nullopt;
  }
  file.layout_ = file.header_[EI_CLASS] == ELFCLASS64 ? &wide : &narrow;
  return file;
}

std::uint64_t ElfFile::get(ByteView bytes, Field field, std::uint64_t base) const {
  if (base + field.offset + field.size > bytes.size()) return 0;
  const bool big_endian = header_[EI_DATA] == ELFDATA2MSB;
  std::uint64_t number = 0;
  for (std::size_t index = 0; index < field.size; ++index) {
    const std::size_t place = big_endian ? index : field.size - 1 - index;
    number = number << 8U | bytes[base + field.offset + place];
  }
  return number;
}

Bytes ElfFile::read(std::uint64_t offset, std::uint64_t size) const {
  auto bytes = read_at(descriptor_, offset, std::min(size, max_table_bytes));
  return bytes ? std::move(*bytes) : Bytes{};
}

Bytes ElfFile::sections() const {
  return read(get(header_, layout_->sections),
              get(header_, layout_->section_count) * layout_->section_bytes);
}

std::uint64_t ElfFile::type() const {
  return get(header_, layout_->type);
}

std::string ElfFile::arch() const {
  const bool wide = header_[EI_CLASS] == ELFCLASS64;
  switch (const std::uint64_t machine = get(header_, layout_->machine)) {
    case EM_X86_64:
      return "x86_64";
    case EM_386:
      return "i686";
    case EM_AARCH64:
      return "aarch64";
    case EM_ARM:
      return "armv7l";
    case EM_RISCV:
      return wide ? "riscv64" : "riscv32";
    case EM_PPC64:
      return header_[EI_DATA] == ELFDATA2MSB ? "ppc64" : "ppc64le";
    case EM_S390:
      return wide ? "s390x" : "s390";
    case EM_LOONGARCH:
      return "loongarch64";
    default:
      return fmt::format("elf-machine-{}", machine);
  }
}

std::string ElfFile::interpreter() const {
  const Layout& is = *layout_;
  const Bytes table =
      read(get(header_, is.segments), get(header_, is.segment_count) * is.segment_bytes);
  for (std::size_t at = 0; at < table.size(); at += is.segment_bytes) {
    if (get(table, is.segment_type, at) != PT_INTERP) continue;
    const Bytes name = read(get(table, is.segment_offset, at), get(table, is.segment_size, at));
    return {name.begin(), std::find(name.begin(), name.end(), 0)};
  }
  return {};
}

std::vector<std::string> ElfFile::libraries() const {
  const Layout& is = *layout_;
  const Bytes table = sections();
  const auto content = [&](std::uint64_t at) {
    return read(get(table, is.section_offset, at), get(table, is.section_size, at));
  };
  // An entry is a tag and a value, each as wide as an address.
  const std::size_t word = is.section_address.size;
  std::vector<std::string> found;
  for (std::size_t at = 0; at < table.size(); at += is.section_bytes) {
    if (get(table, is.section_type, at) != SHT_DYNAMIC) continue;
    const Bytes entries = content(at);
    const Bytes names = content(get(table, is.section_link, at) * is.section_bytes);
    for (std::size_t entry = 0; entry < entries.size() && found.size() < max_libraries;
         entry += 2 * word) {
      const std::uint64_t start = get(entries, {word, word}, entry);
      if (get(entries, {0, word}, entry) != DT_NEEDED || start >= names.size()) continue;
      const std::string_view name = as_text(names).substr(start, PATH_MAX);
      found.emplace_back(name.substr(0, name.find('\0')));
    }
    break;
  }
  return found;
}

bool ElfFile::truncated() const {
  return sections().size() < get(header_, layout_->section_count) * layout_->section_bytes;
}

Bytes ElfFile::find_symbol(ByteView table, std::string_view name) const {
  const Layout& is = *layout_;
  const auto content = [&](std::uint64_t at) {
    return read(get(table, is.section_offset, at), get(table, is.section_size, at));
  };
  const std::string wanted = std::string{name} + '\0';
  for (std::size_t at = 0; at < table.size(); at += is.section_bytes) {
    if (get(table, is.section_type, at) != SHT_DYNSYM) continue;
    const Bytes symbols = content(at);
    const Bytes names = content(get(table, is.section_link, at) * is.section_bytes);
    for (std::size_t symbol = 0; symbol + is.symbol_bytes <= symbols.size();
         symbol += is.symbol_bytes) {
      const std::uint64_t start = get(symbols, is.symbol_name, symbol);
      if (get(symbols, is.symbol_section, symbol) != SHN_UNDEF && start < names.size() &&
          as_text(names).substr(start).starts_with(wanted)) {
        return to_bytes(ByteView{symbols}.subspan(symbol, is.symbol_bytes));
      }
    }
    break;
  }
  return {};
}

bool ElfFile::lacks_symbol(std::string_view name) const {
  const Bytes table = sections();
  return !table.empty() && find_symbol(table, name).empty();
}

std::optional<std::uint64_t> ElfFile::constant(std::string_view name, Field field) const {
  const Layout& is = *layout_;
  const Bytes table = sections();
  const Bytes symbol = find_symbol(table, name);
  const std::size_t size = field.offset + field.size;
  const std::uint64_t section = get(symbol, is.symbol_section) * is.section_bytes;
  if (get(symbol, is.symbol_size) < size || get(table, is.section_type, section) != SHT_PROGBITS) {
    return std::nullopt;
  }
  const std::uint64_t inside =
      get(symbol, is.symbol_value) - get(table, is.section_address, section);
  const Bytes content = read(get(table, is.section_offset, section) + inside, size);
  if (content.size() < size) return std::nullopt;
  return get(content, field);
}

}  // namespace mesh
