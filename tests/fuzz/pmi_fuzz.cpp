// Any bytes on the PMI_FD of a gang's only rank: it gets whole lines back, or fails once.
#include <algorithm>
#include <deque>

#include "gangs/pmi_port.hpp"
#include "target.hpp"

namespace mesh::fuzz {
namespace {

void check(std::string_view text) {
  const Address self = rank_at(MemberId{1}, LeaseId{1});
  const RankSeat seat{
      .lease = LeaseId{1},
      .spec = {.ranks = 1},
      .orders = {.launch = 1, .running = true, .places = {{LeaseId{1}, MemberId{1}, 1}}},
      .launch = 1};
  PmiPort port;
  Context start(self, {}, 0);
  port.begin(seat, start);

  std::deque<Payload> mail;
  for (const std::string_view piece :
       {text.substr(0, text.size() / 2), text.substr(text.size() / 2)}) {
    mail.emplace_back(msg::RankPmi{.bytes = to_bytes(as_bytes(piece))});
  }
  std::string answers;
  int failures = 0;
  for (; !mail.empty(); mail.pop_front()) {
    Context context(self, {}, 0, {self});
    port.receive(seat, mail.front(), context);
    for (const Effect& effect : context.effects()) {
      const auto* send = std::get_if<effect::Send>(&effect);
      if (send == nullptr) continue;
      const Payload& payload = send->envelope.payload;
      if (send->envelope.to == self) mail.push_back(payload);
      if (const auto answer = payload.as<msg::RankPmi>()) answers += as_text(answer->bytes);
      if (const auto failure = payload.as<msg::RankFail>()) {
        ++failures;
        invariant(failure->value > 0 && failure->value < 256, "a failure has an exit code");
        const auto is_plain = [](char letter) { return letter >= ' ' && letter <= '~'; };
        invariant(std::ranges::all_of(failure->why, is_plain), "a reason is plain text");
      }
    }
  }
  invariant(failures <= 1, "a rank fails once");
  const auto asked = std::ranges::count(text, '\n');
  const auto answered = std::ranges::count(answers, '\n');
  invariant(failures == 1 ? answered <= asked : answered == asked, "each line has one answer");
}

}  // namespace

std::vector<std::string> seeds() {
  const std::string init = "cmd=init pmi_version=1 pmi_subversion=1\n";
  return {init + "cmd=get_maxes\ncmd=get_appnum\ncmd=get_my_kvsname\ncmd=get_universe_size\n",
          init + "cmd=put kvsname=a key=b value=c d\ncmd=barrier_in\ncmd=get kvsname=a key=b\n",
          init + "cmd=get kvsname=a key=PMI_process_mapping\ncmd=finalize\n" + init,
          init + "cmd=abort exitcode=-3 message=no\n",
          init + "mcmd=spawn\nnprocs=1\nendcmd\n",
          init + "cmd=publish_name service=a port=b\n"};
}

}  // namespace mesh::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  mesh::fuzz::check(mesh::as_text({data, size}));
  return 0;
}
