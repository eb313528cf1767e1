// Fits what discovery finds into a member's record, and logs it.
#include "offered_cards.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "gpu/discovery.hpp"
#include "node/real_member.hpp"
#include "policy/cards.hpp"

namespace mesh {
namespace {

/// With these a record has room for the most cards.
constexpr std::size_t max_model_bytes = 55;
constexpr std::size_t max_reason_bytes = 512;

}  // namespace

Result<> offer_cards(msg::Host& host, const msg::MemberFlags& flags, const NodeOptions& options) {
  const std::string helper = worker_executable();
  if (auto found = gpu::discover(host, {.helper = helper, .list = flags.gpus}); !found) {
    if (options.gpus) return found;
    log::warning("this member offers no GPU: the remembered {}", found.error().message);
    if (auto none = gpu::discover(host, {.helper = helper, .list = "none"}); !none) return none;
    host.no_gpus = "the remembered " + found.error().message;
  } else if (host.gpus.empty() && !flags.gpus.empty() && flags.gpus != "none") {
    log::warning("this member offers no GPU, in spite of --gpus: {}", host.no_gpus);
  }
  if (host.gpus.size() > max_cards) {
    log::warning("only {} of this host's {} GPUs are offered; give the rest to a second member",
                 max_cards, host.gpus.size());
    host.gpus.resize(max_cards);
  }
  host.no_gpus.resize(std::min(host.no_gpus.size(), max_reason_bytes));
  for (std::size_t device = 0; device < host.gpus.size(); ++device) {
    msg::Gpu& card = host.gpus[device];
    card.model.resize(std::min(card.model.size(), max_model_bytes));
    log::info("GPU {} is {}, with {}: {}", device, card.model, format_size(card.mem_bytes),
              card.uuid);
  }
  return {};
}

}  // namespace mesh
