// Asks the courier for parts, and maps those that are blobs.
#include "added_inputs.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <cerrno>

#include "base/files.hpp"
#include "exec/processes.hpp"
#include "user.hpp"

namespace mesh::worker {

std::uint64_t AddedInputs::reach(std::uint64_t position) {
  if (!asked_) {
    if (position - part_.first < part_.count) return part_.first + part_.count - position;
    channel_.send(msg::WantPart{.position = position});
    asked_ = true;
  }
  if (const auto answer = batches_.await_part()) adopt(*answer);
  return 0;
}

std::string_view AddedInputs::input(std::uint64_t position) {
  const auto bytes = view_.item(position - part_.first);
  if (!bytes) {
    channel_.refuse(msg::Refusal::unusable,
                    fmt::format("the input of item {} is damaged", position + 1));
  }
  return *bytes;
}

void AddedInputs::shed_pages() const {
  if (!mapped_.empty()) ::madvise(mapped_.data(), mapped_.size(), MADV_DONTNEED);
}

void AddedInputs::adopt(const Payload& answer) {
  asked_ = false;
  auto here = answer.as<msg::PartHere>();
  if (!here) {
    channel_.refuse(msg::Refusal::missing, answer.as<msg::Failure>().value_or(Error{}).message);
  }
  unmap();
  part_ = std::move(*here);
  if (!part_.path.empty()) map(borrow(part_.path));
  const auto view = PartView::open(part_.path.empty() ? ByteView{part_.part} : ByteView{mapped_});
  if (!view || view->count() != part_.count) {
    channel_.refuse(msg::Refusal::unusable,
                    fmt::format("the inputs of items {} to {} are damaged", part_.first + 1,
                                part_.first + part_.count));
  }
  view_ = *view;
}

void AddedInputs::map(const std::string& path) {
  const auto file = open_file(path, O_RDONLY);
  give_back(path);
  if (!file) channel_.refuse(msg::Refusal::missing, file.error().message);
  const auto size = static_cast<std::size_t>(::lseek(file->get(), 0, SEEK_END));
  void* bytes = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file->get(), 0);
  if (bytes == MAP_FAILED) {
    const int error = errno;
    channel_.refuse(is_shortage(error) ? msg::Refusal::no_room : msg::Refusal::unusable,
                    "cannot map the items' inputs: " + describe_shortage(error));
  }
  mapped_ = {static_cast<std::uint8_t*>(bytes), size};
}

void AddedInputs::unmap() {
  if (!mapped_.empty()) ::munmap(mapped_.data(), mapped_.size());
  mapped_ = {};
}

}  // namespace mesh::worker
