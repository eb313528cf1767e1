// The fleet's events as records, each with a sentence that tells it.
#pragma once

#include "schema/events.hpp"
#include "show/record.hpp"

namespace mesh::cli {

Record event_record(const msg::FleetEvent& event, const msg::FleetEvents& page);

}  // namespace mesh::cli
