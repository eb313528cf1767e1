// What another book of the same replica is told, if it keeps rows about jobs.
#pragma once

#include "consensus/machine.hpp"

namespace mesh {

class Job;

class JobFollower {
 public:
  /// Where it has the rows that are loaded with a job. Their keys begin with the job's id.
  virtual msg::Space space() const = 0;
  /// The job leaves memory, and keeps its rows.
  virtual void on_unload(JobId job) = 0;

  /// It may be told more than once, and the job may be retried later.
  virtual void on_end(const Job& job, Applying& applying) = 0;
  virtual void on_forget(JobId job, Applying& applying) = 0;

 protected:
  ~JobFollower() = default;
};

}  // namespace mesh
