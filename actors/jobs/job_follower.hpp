// What another book of the same replica is told, if it keeps rows about jobs.
#pragma once

#include "consensus/machine.hpp"

namespace mesh {

class Job;

class JobFollower {
 public:
  /// It may be told more than once, and the job may be retried later.
  virtual void on_end(const Job& job, Applying& applying) = 0;
  virtual void on_forget(JobId job, Applying& applying) = 0;

 protected:
  ~JobFollower() = default;
};

}  // namespace mesh
