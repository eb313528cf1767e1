// The policy as records, for JSON and for tables.
#pragma once

#include <cstdint>
#include <string>

#include "schema/policy.hpp"
#include "show/record.hpp"

namespace mesh::cli {

Record policy_record(const msg::Policy& policy);
Record queue_record(const msg::QueueRules& queue);
Record limit_record(const msg::Limit& limit);

/// An amount in the units of msg::Limit: bytes for mem, and otherwise a number.
Field amount_field(std::string name, const std::string& resource, std::uint64_t amount);

/// A record for each, with `name` and `amount`.
Records amount_records(const std::vector<msg::Amount>& amounts);

}  // namespace mesh::cli
