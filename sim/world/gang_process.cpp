// What simulated commands and programs share as ranks.
#include "world/gang_process.hpp"

#include <fmt/core.h>

#include <sstream>

#include "schema/runner.hpp"

namespace mesh::sim {

std::string GangConduct::to_setup() const {
  return fmt::format("{} {} {} {} {:d} {:d} {:d} {:d} {}", seed, rounds, round_us, failing_attempts,
                     pmi, shared, named, any_source, message_bytes);
}

GangConduct GangConduct::from_setup(const std::string& setup) {
  GangConduct conduct;
  std::istringstream(setup) >> conduct.seed >> conduct.rounds >> conduct.round_us >>
      conduct.failing_attempts >> conduct.pmi >> conduct.shared >> conduct.named >>
      conduct.any_source >> conduct.message_bytes;
  return conduct;
}

std::uint64_t GangConduct::pick(std::uint64_t first, std::uint64_t second,
                                std::uint64_t third) const {
  std::uint64_t mixed = seed;
  for (const std::uint64_t word : {first, second, third}) mixed = Random{mixed ^ word}.next();
  return mixed;
}

void GangProcess::tell(Payload payload, Context& context) const {
  context.send(setting_.rank, std::move(payload));
}

/// In two pieces, as a pipe may give it.
void GangProcess::print(const std::string& line, Context& context) const {
  setting_.past.printed += line;
  const ByteView bytes = as_bytes(line);
  const std::size_t half = bytes.size() / 2;
  tell(msg::RankPrinted{.bytes = to_bytes(bytes.first(half))}, context);
  tell(msg::RankPrinted{.bytes = to_bytes(bytes.subspan(half))}, context);
}

void GangProcess::expect(bool holds, std::string_view what) const {
  if (holds) return;
  setting_.world.fail(fmt::format("rank {} of job {}, in its incarnation {}, {}", begin().rank,
                                  raw(setting_.past.job), begin().incarnation, what));
}

void GangProcess::compute(Context& context) const {
  const Duration usual = static_cast<std::int64_t>(conduct().round_us) * 1us;
  const Duration length = setting_.world.random().between(usual / 4, 2 * usual);
  context.after(from_seconds(to_seconds(length) * setting_.host.slowness),
                msg::Tick{.serial = begin().incarnation});
}

bool GangProcess::is_meant_to_fail(std::uint64_t round) const {
  return setting_.attempt <= conduct().failing_attempts && round + 1 == conduct().rounds &&
         conduct().pick(setting_.attempt, 0) % begin().ranks == begin().rank;
}

std::string GangProcess::spool(const std::vector<std::uint64_t>& words, const Bytes& bytes) const {
  if (setting_.host.blobs->full) return {};
  msg::ViewChunk file{.layout = words, .bytes = bytes};
  file.layout.push_back(setting_.world.new_serial());
  return setting_.world.spool(setting_.host, std::string{as_text(encode(file).bytes())});
}

}  // namespace mesh::sim
