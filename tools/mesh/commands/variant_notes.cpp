// Turns unsupported variants into a few lines on stderr.
#include "commands/variant_notes.hpp"

#include "policy/cards.hpp"

namespace mesh::cli {
namespace {

/// Keeps stderr to a screenful.
constexpr std::size_t max_notes = 8;

}  // namespace

void VariantNotes::foresee(const msg::JobSpec& spec) {
  // With one variant the member is not eligible, which is said otherwise.
  if (spec.programs.size() < 2 || !spec.select.empty()) return;
  for (const msg::Variant& variant : spec.programs) {
    if (variant.form == msg::Form::native) continue;
    for (const Member& member : fleet().members) {
      if (!member.reachable() || !member.is_among(spec.on) || !member.host.gpus.empty()) continue;
      tell(member.record.id, {.name = variant.name, .why = why_no_cards(member.host)});
    }
  }
}

void VariantNotes::tell(const msg::Verdict& verdict) {
  if (!verdict.eligible) return;
  for (const msg::UnsupportedVariant& variant : verdict.unsupported) tell(verdict.member, variant);
}

void VariantNotes::tell(MemberId member, const msg::UnsupportedVariant& variant) {
  if (told_.size() == max_notes || !told_.emplace(variant.name, variant.why).second) return;
  console_.note(fmt::format("{} is unsupported on {}: {}", variant.name, fleet().name_of(member),
                            variant.why));
}

const Fleet& VariantNotes::fleet() {
  if (fleet_.members.empty()) {
    if (auto read = read_fleet(client_)) fleet_ = std::move(*read);
  }
  return fleet_;
}

}  // namespace mesh::cli
