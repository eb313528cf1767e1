// Why a gang waits, in words.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jobs/board.hpp"

namespace mesh {

/// Such as "needs 8 ranks at once, and there is room for 5", with the count that is short.
std::string why_gang_waits(const Board& board, const OpenJob& job, Instant now);

/// What a member that could take ranks offers, or nothing if it has no room.
std::string room_for_ranks(const Board& board, const OpenJob& job, MemberId member, Instant now);

/// Why all the ranks would not fit on these members even if they ran nothing else, or nothing.
std::string why_gang_never_fits(const Board& board, const OpenJob& job,
                                const std::vector<const Holder*>& holders);

/// The reason, if so many members have refused the program that the others cannot hold the gang.
std::optional<std::string> unusable_for_gang(const Board& board, const OpenJob& job, Instant now);

}  // namespace mesh
