// Asks a scout for the visible cards, and chooses among them by --gpus.
#include "gpu/discovery.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "base/units.hpp"
#include "gpu/cuda_api.hpp"
#include "gpu/scout.hpp"

namespace mesh::gpu {
namespace {

using Cards = std::vector<msg::Gpu>;

std::optional<std::size_t> as_index(std::string_view entry) {
  std::size_t index = 0;
  const auto [end, error] = std::from_chars(entry.begin(), entry.end(), index);
  return error == std::errc{} && end == entry.end() ? std::optional{index} : std::nullopt;
}

Result<std::vector<std::string_view>> entries_of(std::string_view list) {
  std::vector<std::string_view> entries;
  if (list.empty() || list == "all" || list == "none") return entries;
  for (std::size_t start = 0; start <= list.size();) {
    const std::string_view entry = list.substr(start, list.find(',', start) - start);
    start += entry.size() + 1;
    if (!as_index(entry) && !entry.starts_with("GPU-") && !entry.starts_with("MIG-")) {
      return bad_input(
          "--gpus: '{}' is neither an index nor a UUID; write a list such as 0,2 or "
          "GPU-8f6e2c1a, or all, or none",
          entry);
    }
    entries.push_back(entry);
  }
  return entries;
}

msg::Host look(const Discovery& discovery) {
  if (!is_installed(cuda::library)) {
    return {.no_gpus = fmt::format("no NVIDIA driver: {} is not installed", cuda::library)};
  }
  auto scout = Scout::start(discovery.helper, {});
  if (!scout) return {.no_gpus = "cannot look for cards: " + scout.error().message};
  const auto answer = (*scout)->ask(discovery.patience);
  if (answer && !*answer) {
    return {.no_gpus =
                fmt::format("the NVIDIA driver did not answer in {}; see what nvidia-smi says",
                            format_duration(discovery.patience))};
  }
  auto found = answer ? decode<msg::Host>(**answer) : std::nullopt;
  if (!found) return {.no_gpus = "the NVIDIA driver crashed; see what nvidia-smi says"};
  if (found->gpus.empty() && found->no_gpus.empty()) {
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    found->no_gpus = "the NVIDIA driver shows no card";
    if (visible != nullptr) found->no_gpus += fmt::format(" with CUDA_VISIBLE_DEVICES={}", visible);
  }
  return std::move(*found);
}

/// A UUID may be cut short, as in CUDA_VISIBLE_DEVICES.
Result<msg::Gpu> card_named(std::string_view entry, const Cards& visible) {
  Cards matches;
  std::string listing;
  for (std::size_t index = 0; index < visible.size(); ++index) {
    const msg::Gpu& card = visible[index];
    if (as_index(entry) == index || card.uuid.starts_with(entry)) matches.push_back(card);
    listing += fmt::format("{}{} ({})", index == 0 ? "" : ", ", index, card.uuid);
  }
  if (matches.size() == 1) return matches.front();
  return bad_input("--gpus: {} names {}; choose among {}", entry,
                   matches.empty() ? "no visible card" : "more than one card", listing);
}

}  // namespace

Result<> discover(msg::Host& host, const Discovery& discovery) {
  const auto entries = entries_of(discovery.list);
  if (!entries) return entries.error();
  msg::Host found = look(discovery);
  if (!found.gpus.empty() && discovery.list == "none") {
    found.gpus.clear();
    found.no_gpus = "it was started with --gpus none";
  }
  if (!found.gpus.empty() && !entries->empty()) {
    Cards chosen;
    for (const std::string_view entry : *entries) {
      auto card = card_named(entry, found.gpus);
      if (!card) return card.error();
      if (std::find(chosen.begin(), chosen.end(), *card) != chosen.end()) {
        return bad_input("--gpus names the card {} twice; name it once", card->uuid);
      }
      chosen.push_back(std::move(*card));
    }
    found.gpus = std::move(chosen);
  }
  host.gpus = std::move(found.gpus);
  host.no_gpus = std::move(found.no_gpus);
  host.cuda_version = found.cuda_version;
  return {};
}

}  // namespace mesh::gpu
