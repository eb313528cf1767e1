// Keeps the tree of all changes to all views, and compares each new copy with the last.
#include "checkers/histories.hpp"

#include <algorithm>

namespace mesh::sim {

bool Histories::is_in_history(std::uint64_t change, std::uint64_t chain) const {
  while (chain != change && chain != 0) chain = links_.at(chain).before;
  return chain == change;
}

void Histories::on_copy_change(const Copy& copy, const Change& change) {
  links_[copy.view->chain()] = {change.before, copy.instance};
  if (change.call == 0) return;
  const auto [first, end] = applied_.equal_range(change.call);
  if (std::any_of(first, end, [&](auto one) { return is_in_history(one.second, change.before); })) {
    world_.fail(fmt::format("instance {} applies call {}, which its view already holds",
                            raw(copy.instance), change.call));
  }
  applied_.emplace(change.call, copy.view->chain());
}

void Histories::on_step(const Step& step) {
  if (step.self.role != Role::service) return;
  step.each_sent<msg::RoutedAnswer>([&](const Address&, const msg::RoutedAnswer& answer) {
    const auto copy = step.host.copies.find(InstanceId{step.self.key});
    if (answer.refused || copy == step.host.copies.end()) return;
    if (!copy->second->whole ||
        !is_in_history(word_at(answer.bytes, 1), copy->second->view->chain())) {
      world_.fail(fmt::format("instance {} answers call {}, which its view does not hold",
                              step.self.key, word_at(answer.bytes, 0)));
    }
  });
}

bool Histories::gave(const std::string& name, std::uint64_t call, ByteView answer) const {
  const auto [first, end] = applied_.equal_range(call);
  return word_at(answer, 0) == call && std::any_of(first, end, [&](auto one) {
           const Placed& placed = records_.instances().at(links_.at(one.second).instance);
           return one.second == word_at(answer, 1) && placed.record.spec.front().name == name;
         });
}

void Histories::on_copy_run(const Copy& copy) {
  const auto placed = records_.instances().find(copy.instance);
  if (placed == records_.instances().end()) return;
  const Placed& next = placed->second;
  Holder& holder = holders_[next.service];
  if (holder.instance >= copy.instance) return;
  if (holder.instance != InstanceId::none) {
    const Placed& last = records_.instances().at(holder.instance);
    if (last.record.lineage != next.record.lineage) {
      // A group's ranks lose their state together, so rank 0 stands for all.
      const bool answers_for_it = !copy.seat || copy.seat->rank == 0;
      if (answers_for_it && copy.view->pages != holder.view->pages)
        check_loss(last, next, *copy.view);
    } else if (copy.view->pages != holder.view->pages) {
      world_.fail(fmt::format("instance {} starts with another view than instance {} left",
                              raw(copy.instance), raw(holder.instance)));
    }
  }
  holder.instance = copy.instance;
  holder.view = copy.view;
}

void Histories::check_loss(const Placed& last, const Placed& next, const View& view) {
  const msg::ServiceSpec& spec = next.record.spec.front();
  if (view.chain() == 0 && fresh_starts_[spec.name] > 0) {
    // A loss that is recorded has come before the request, which is still on its way.
    if (next.lost_state.empty()) --fresh_starts_[spec.name];
    return;
  }
  const auto expect = [&](bool holds, std::string_view what) {
    if (holds) return;
    world_.fail(fmt::format("instance {} of {} has lost what instance {} held, {}",
                            raw(next.record.id), spec.name, raw(last.record.id), what));
  };
  const auto keepers = between(last, next);
  expect(
      !next.lost_state.empty() || std::any_of(keepers.begin(), keepers.end(),
                                              [](const Placed* one) { return one->loss_recorded; }),
      "and its record does not say so");
  expect(is_explained(last, next), "with no fault to explain it");
  if (next.record.origin != msg::Origin::fresh) return;
  expect(!next.checkpoint || any_harmed(next.checkpoint->holders, last.at),
         "and starts empty though it has a checkpoint");
  // There is nothing to wait for once the view has gone with its process, or its member for good.
  expect(spec.on_loss != msg::OnLoss::wait || !spec.work.front().programs.empty() ||
             std::any_of(keepers.begin(), keepers.end(),
                         [&](const Placed* one) { return has_left_for_good(*one); }),
         "and starts empty though it was to wait");
}

bool Histories::has_left_for_good(const Placed& placed) const {
  const auto is_removed = [&](MemberId member) { return world_.hosts().at(member).removed; };
  if (is_removed(placed.record.member)) return true;
  return placed.record.origin == msg::Origin::checkpoint && placed.checkpoint &&
         std::all_of(placed.checkpoint->holders.begin(), placed.checkpoint->holders.end(),
                     is_removed);
}

void Histories::on_crash(const Host& host) {
  const auto is_away = [&](const auto& other) {
    return other.first != host.id() &&
           (!other.second.has_process() || other.second.harmed_since(world_.now() - 2s));
  };
  if (std::none_of(world_.hosts().begin(), world_.hosts().end(), is_away)) return;
  for (const auto& [id, placed] : records_.instances()) {
    if (placed.standing == Standing::current && placed.record.member == host.id())
      unheard_.insert(id);
  }
}

bool Histories::any_harmed(const std::vector<MemberId>& members, Instant since) const {
  return std::any_of(members.begin(), members.end(), [&](MemberId member) {
    return world_.hosts().at(member).harmed_since(since);
  });
}

std::vector<const Placed*> Histories::between(const Placed& last, const Placed& next) const {
  std::vector<const Placed*> found;
  for (auto one = records_.instances().find(last.record.id); one->first < next.record.id; ++one) {
    if (one->second.head == last.head && one->second.standing == Standing::superseded) {
      found.push_back(&one->second);
    }
  }
  return found;
}

/// The view was last with that copy, with one that it was handed over to, or in a final checkpoint.
bool Histories::is_explained(const Placed& last, const Placed& next) const {
  const auto keepers = between(last, next);
  return std::any_of(keepers.begin(), keepers.end(), [&](const Placed* one) {
    return crashed_.contains(one->record.id) || unheard_.contains(one->record.id) ||
           any_harmed({one->record.member}, last.at) ||
           (one != &last && one->checkpoint && one->checkpoint->final &&
            any_harmed(one->checkpoint->holders, last.at));
  });
}

}  // namespace mesh::sim
