// Makes a C++17 class into a mesh program:
//
//   struct Square {
//     std::int64_t operator()(mesh::sdk::Item item) { return item.number() * item.number(); }
//   };
//   MESH_PROGRAM(Square)
//
// The class is made once in each worker, from a Setup if it takes one. An exception from its
// constructor fails the job, unless it is NotHere, and one from an item fails that item.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "mesh/program.h"

namespace mesh::sdk {

struct Setup {
  /// The job's --op and --setup.
  std::int64_t op = 0;
  std::string text;
  /// The header of a CSV item list.
  std::vector<std::string> columns;
};

/// From the constructor: this member cannot run the program, though another may.
class NotHere : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The running item. It and the views that it gives are valid until the item ends.
class Item {
 public:
  Item(const mesh_range* range, std::uint64_t number) : range_(range), number_(number) {}

  std::uint64_t number() const { return number_; }

  /// Its line, its row as a CSV line, or the bytes with which it was added to an open job.
  std::string_view input() const {
    const mesh_bytes bytes = mesh_input(range_);
    return {bytes.data, bytes.size};
  }

  /// In an open job, the bytes that belong to all the items that were added with it.
  std::string_view shared() const {
    const mesh_bytes bytes = mesh_shared(range_);
    return {bytes.data, bytes.size};
  }

  std::size_t cell_count() const {
    const mesh_bytes* cells = nullptr;
    return mesh_cells(range_, &cells);
  }

  /// Throws if the item has no such cell. A line is one cell.
  std::string_view cell(std::size_t index) const {
    const mesh_bytes* cells = nullptr;
    if (index >= mesh_cells(range_, &cells)) {
      throw std::out_of_range("the item has no cell " + std::to_string(index));
    }
    return {cells[index].data, cells[index].size};
  }

  /// Appends to the bytes that it returns, which may come to MESH_MAX_OUTPUT_BYTES.
  void output(std::string_view bytes) const { mesh_output(range_, bytes.data(), bytes.size()); }

  /// Appends to its payload, which may come to MESH_MAX_PAYLOAD_BYTES. Pass large pieces.
  void payload(const void* data, std::size_t size) const { mesh_payload(range_, data, size); }
  void payload(std::string_view bytes) const { payload(bytes.data(), bytes.size()); }

  /// Fails it without the cost of an exception: `return item.fail("why");`.
  std::int64_t fail(const std::string& why) const {
    mesh_fail(range_, why.c_str());
    return 0;
  }

 private:
  const mesh_range* range_;
  std::uint64_t number_;
};

namespace detail {

constexpr const char* unknown_exception = "threw an exception that is not a std::exception";

template <class Program>
int setup(const mesh_setup* given, void** state) noexcept {
  try {
    if constexpr (std::is_constructible_v<Program, const Setup&>) {
      Setup settings{given->op, given->text, {}};
      for (std::size_t index = 0; index < given->column_count; ++index) {
        settings.columns.emplace_back(given->columns[index].data, given->columns[index].size);
      }
      *state = new Program(settings);
    } else {
      *state = new Program();
    }
    return 0;
  } catch (const NotHere& thrown) {
    std::snprintf(given->error, given->error_size, "%s", thrown.what());
    return MESH_NOT_HERE;
  } catch (const std::exception& thrown) {
    std::snprintf(given->error, given->error_size, "%s", thrown.what());
  } catch (...) {
    std::snprintf(given->error, given->error_size, "%s", unknown_exception);
  }
  return 1;
}

template <class Program>
void run(void* state, const mesh_range* given) noexcept {
  Program& program = *static_cast<Program*>(state);
  // A copy that nothing else can reach stays in registers, if it is made field by field. It has
  // only what every mesh gives.
  mesh_range range{};
  range.first = given->first;
  range.step = given->step;
  range.count = given->count;
  range.values = given->values;
  range.position = given->position;
  range.cursor = given->cursor;
  range.attention = given->attention;
  for (std::uint64_t index = 0; mesh_next(&range, index) != 0; ++index) {
    try {
      Item item(given, mesh_number(&range, index));
      range.values[index] = static_cast<std::int64_t>(program(item));
    } catch (const std::exception& thrown) {
      mesh_fail(given, thrown.what());
    } catch (...) {
      mesh_fail(given, unknown_exception);
    }
  }
}

template <class Program>
void teardown(void* state) noexcept {
  delete static_cast<Program*>(state);
}

template <class Program>
const mesh_program* describe() {
  static constexpr mesh_program program{sizeof(mesh_program), MESH_ABI_VERSION, setup<Program>,
                                        run<Program>, teardown<Program>};
  return &program;
}

}  // namespace detail
}  // namespace mesh::sdk

#define MESH_PROGRAM(Program)                           \
  extern "C" const mesh_program* mesh_program_entry() { \
    return ::mesh::sdk::detail::describe<Program>();    \
  }
