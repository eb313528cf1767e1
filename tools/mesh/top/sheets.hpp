// The pages that scroll as a whole: a job, its failures, its reasons, a service, and the help.
#pragma once

#include "top/view.hpp"

namespace mesh::cli::top {

/// How many of a job's failures its page reads.
constexpr std::uint64_t failures_shown = 20;

struct Sheet {
  Line title;
  Lines body;
};

/// Of the help if it is open, and else of the view's page, which is not the fleet's.
Sheet sheet_of(const Scene& scene);

}  // namespace mesh::cli::top
