// The replicated register of members: who belongs to the fleet, where each listens, and its mode.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/state.hpp"
#include "consensus/machine.hpp"
#include "fleet/records.hpp"

namespace mesh {

/// Every replica must apply the same limits, so they are constants.
struct RegisterLimits {
  /// With `record_bytes`, this keeps the whole list well inside one frame. Removed members count.
  static constexpr std::size_t members = 2048;
  static constexpr std::size_t record_bytes = 4096;
  /// A host's layout is not counted in that, since at 12 bytes a CPU a large one would fill it.
  /// These bound one member's and the sum of all. One that does not fit is left out of its record.
  static constexpr std::size_t layout_cpus = 8192;
  static constexpr std::size_t all_layout_cpus = 262'144;
  /// The length of a label in a host name.
  static constexpr std::size_t name_bytes = 63;
  /// How many names a message lists.
  static constexpr std::size_t listed_names = 32;
  /// A new member is told of so many: the voters, itself, and the oldest.
  static constexpr std::size_t introduced = 32;
};

constexpr MemberId founder{1};

/// A name is letters, digits, `.`, `_` and `-`, and starts with a letter or a digit.
Result<> check_member_name(std::string_view name);

/// Whether a record with these would fit, under any name and whoever invited its member.
Result<> check_room_in_record(const std::string& address, const msg::Host& host);

class Register final : public Machine {
 public:
  std::vector<msg::Space> restores_from() const override { return {msg::Space::members}; }
  void clear() override { records_ = {}; }
  bool restore(const msg::Row& row) override;
  void restored(Context& context) override;
  std::optional<Payload> apply(const Payload& command, Applying& applying) override;
  bool handle(const Payload& message, const Asker& asker, bool leading, Context& context) override;

  const Records& records() const { return records_; }

  bool show_state(Archive& archive) override;
  MESH_STATE(records_)

 private:
  Payload on(const msg::AdmitMember& admit, Applying& applying);
  Payload on(const msg::AnnounceMember& announce, Applying& applying);
  Payload on(const msg::SetMode& change, Applying& applying);
  Payload on(const msg::RemoveMember& removal, Applying& applying);
  Payload on(const msg::RecoverFleet& recovery, Applying& applying);

  Result<std::string> free_name(const msg::AdmitMember& admit) const;
  msg::Admitted admitted(const msg::MemberRecord& record, std::span<const MemberId> voters) const;
  bool has_room_for_layout(const msg::MemberRecord& record) const;
  Error no_such_member(std::string_view name) const;
  void expel(msg::MemberRecord record, Applying& applying);
  void commit(msg::MemberRecord record, Applying& applying);

  Records records_;
};

}  // namespace mesh
