// Checks as much of each form as the driver would take on trust, and words its refusals.
#include "gpu/program.hpp"

#include <charconv>

#include "base/files.hpp"
#include "base/units.hpp"
#include "gpu/compiler.hpp"
#include "gpu/source.hpp"

namespace mesh::gpu {
namespace {

constexpr std::size_t max_program_bytes = std::size_t{256} << 20U;

std::uint64_t little_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (std::size_t left = bytes.size(); left > 0; --left) {
    number = (number << 8U) | static_cast<std::uint8_t>(bytes[left - 1]);
  }
  return number;
}

/// The driver is given no size, and would read past the end of a file that was cut short.
Result<> check_fatbin(const Program& program) {
  // It begins with a magic number, a version, and the sizes of the header and of the rest.
  const std::string_view bytes = program.bytes;
  const std::size_t size = bytes.size();
  if (size < 16 || little_endian(bytes.substr(0, 4)) != 0xba55ed50) {
    return bad_input("{} is not a fatbin; build one with nvcc -fatbin", program.name);
  }
  const std::uint64_t header_bytes = little_endian(bytes.substr(6, 2));
  if (header_bytes > size || little_endian(bytes.substr(8, 8)) > size - header_bytes) {
    return bad_input("{} is cut short, at {}; build or copy it again", program.name,
                     format_size(size));
  }
  return {};
}

/// What follows each use of a PTX directive outside comments.
std::vector<std::string_view> operands_of(std::string_view ptx, std::string_view directive) {
  std::vector<std::string_view> operands;
  for (std::size_t at = ptx.find(directive); at != std::string_view::npos;
       at = ptx.find(directive, at + 1)) {
    const std::size_t line = ptx.rfind('\n', at) + 1;
    const std::size_t start = ptx.find_first_not_of(" \t\r\n", at + directive.size());
    if (start == std::string_view::npos ||
        ptx.substr(line, at - line).find("//") != std::string_view::npos)
      continue;
    operands.push_back(ptx.substr(start, ptx.find_first_of(" \t\r\n(,", start) - start));
  }
  return operands;
}

Result<> check_ptx(const Program& program) {
  const auto text = std::string_view{program.bytes}.substr(0, program.bytes.find('\0'));
  if (program.bytes.find_first_not_of('\0', text.size()) != std::string_view::npos ||
      operands_of(text, ".version").empty() || operands_of(text, ".target").empty()) {
    return bad_input("{} is not PTX, which is text with a .version and a .target; use nvcc -ptx",
                     program.name);
  }
  return {};
}

std::string describe(const Card& card) {
  return fmt::format("{} (sm_{}, with a driver for CUDA {})", card.facts().model,
                     card.facts().capability, version_text(card.cuda_version()));
}

/// The driver would call such PTX invalid, though a newer card takes it.
Checked<> check_target(const Card& card, const Program& program) {
  for (const std::string_view target : operands_of(program.bytes, ".target")) {
    if (!target.starts_with("sm_")) continue;
    std::uint32_t needed = 0;
    const char* end = std::from_chars(target.begin() + 3, target.end(), needed).ptr;
    const std::uint32_t own = card.facts().capability;
    // sm_90a is for that card alone, and sm_100f for its family.
    const bool narrow =
        end != target.end() && (*end == 'a' ? needed != own : needed / 10 != own / 10);
    if (needed <= own && !narrow) continue;
    return Trouble{Cause::unsupported,
                   fmt::format("{} is for {}, and the card is {}; build it for this card",
                               program.name, target, describe(card))};
  }
  return {};
}

Result<Program> checked_program(const std::string& name, std::string bytes) {
  if (bytes.empty()) return bad_input("{} is empty; build or write it again", name);
  Program program{name, form_named(name), std::move(bytes)};
  Result<> sound;
  if (program.form == msg::Form::fatbin) sound = check_fatbin(program);
  if (program.form == msg::Form::ptx) sound = check_ptx(program);
  if (program.form == msg::Form::native) {
    sound = bad_input("{} is not a GPU program, whose name ends in .fatbin, .ptx or .cu", name);
  }
  if (!sound) return sound.error();
  return program;
}

}  // namespace

msg::Form form_named(std::string_view name) {
  if (name.ends_with(".fatbin")) return msg::Form::fatbin;
  if (name.ends_with(".ptx")) return msg::Form::ptx;
  return name.ends_with(".cu") ? msg::Form::cuda_source : msg::Form::native;
}

Result<Program> read_program(const std::string& path, const std::string& name) {
  auto bytes = read_file(path, max_program_bytes);
  if (!bytes) return bad_input("{}", bytes.error().message);
  return checked_program(name, std::move(*bytes));
}

Result<Program> gather_program(const std::string& path) {
  const std::string name = path.substr(path.rfind('/') + 1);
  if (form_named(name) != msg::Form::cuda_source) return read_program(path, name);
  auto bundle = bundle_source(path);
  if (!bundle) return bundle.error();
  return checked_program(name, std::move(*bundle));
}

Result<> check_program(const Program& program, std::string_view kernel) {
  // A fatbin is compressed, so only the driver can look inside.
  if (program.form == msg::Form::fatbin) return {};
  Checked<std::string> ptx = program.bytes;
  if (program.form == msg::Form::cuda_source) ptx = compile_for_any_card(program);
  if (!ptx) {
    if (ptx.error().cause != Cause::bad_program) return {};
    return bad_input("{}", ptx.error().why);
  }
  for (const std::string_view entry : operands_of(*ptx, ".entry")) {
    if (entry == kernel) return {};
  }
  return bad_input("{} has no kernel {}; declare it extern \"C\" __global__, as mesh/gpu.h shows",
                   program.name, kernel);
}

Checked<Module> load(const Card& card, const Program& program, const std::string& cache) {
  if (program.form == msg::Form::ptx) {
    if (const auto fits = check_target(card, program); !fits) return fits.error();
  }
  Checked<std::string> compiled;
  if (program.form == msg::Form::cuda_source) {
    compiled = compile_for(card.facts().capability, card.cuda_version(), program, cache);
    if (!compiled) return compiled.error();
  }
  auto module = Module::load(compiled->empty() ? program.bytes : *compiled);
  if (module) return module;
  Trouble trouble = module.error();
  // A compiler's own PTX is sound, so it is the driver that does not understand it.
  if (trouble.cause == Cause::bad_program && program.form != msg::Form::ptx) {
    trouble.cause = Cause::unsupported;
  }
  trouble.why = fmt::format(
      "{} does not load on {}: {}{}", program.name, describe(card), trouble.why,
      trouble.cause == Cause::unsupported
          ? "; build it for this card with a toolkit no newer than the driver, or update the driver"
          : "");
  return trouble;
}

}  // namespace mesh::gpu
