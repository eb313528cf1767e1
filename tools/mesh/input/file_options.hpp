// What --send, --fetch and --out put into a job.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "exec/placeholders.hpp"
#include "input/job_draft.hpp"

namespace mesh::cli {

/// `run` and `submit` have these beside job_options, which services share.
std::vector<Option> file_options();

/// After the items and what runs, since the columns decide what is a placeholder.
Result<> read_file_options(const Arguments& arguments, JobDraft& draft);

/// The form of --out in a spec: the folder that it is relative to, `/./`, and the pattern. So
/// braces in the folder's name are no placeholders, and a value may begin the path.
Result<std::string> anchored_out(const std::string& pattern);

/// The folder for each item's files.
class OutPattern {
 public:
  OutPattern(const msg::JobSpec& spec, const std::string& anchored);

  bool varies() const { return varies_; }
  std::string folder_for(const Item& item) const;

 private:
  std::string anchor_;
  /// The folders before the first brace, which no value can lead out of.
  std::string fixed_;
  bool begins_with_value_;
  /// A word for each step of the path, which no value can lead out of either.
  CommandTemplate rest_;
  bool varies_;
};

}  // namespace mesh::cli
