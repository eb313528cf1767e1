// A disk that passes all on to another, for a test to override the part that it watches.
#pragma once

#include <memory>

#include "store/disk.hpp"

namespace mesh::test {

class PassingDisk : public Disk {
 public:
  explicit PassingDisk(std::unique_ptr<Disk> rows) : rows_(std::move(rows)) {}

  Result<> open() override { return rows_->open(); }
  Duration latency(bool /*sync*/) override { return {}; }
  Result<> write(const std::vector<DiskChange>& changes, bool sync) override {
    return rows_->write(changes, sync);
  }
  Result<> read(std::uint64_t view, const DiskKey& first, const DiskKey& last,
                const Visitor& visit) override {
    return rows_->read(view, first, last, visit);
  }
  Result<> open_view(std::uint64_t view) override { return rows_->open_view(view); }
  void close_view(std::uint64_t view) override { rows_->close_view(view); }
  bool untidy() const override { return false; }
  void tidy() override {}

 protected:
  Disk& inner() { return *rows_; }

 private:
  std::unique_ptr<Disk> rows_;
};

}  // namespace mesh::test
