// The actor that turns stored rows into pages of results or of inputs, off the replica's path.
#pragma once

#include <map>

#include "base/actor.hpp"
#include "schema/inputs.hpp"
#include "schema/job_book.hpp"
#include "schema/store.hpp"

namespace mesh {

class Reader final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override;

  bool show_state(Archive& archive) override;
  MESH_STATE(readings_, input_readings_, last_tag_)

 private:
  struct Reading {
    Asker asker;
    msg::ReadResults plan;

    MESH_STATE(asker, plan)
  };

  struct InputReading {
    Asker asker;
    msg::InputsQuery query;

    MESH_STATE(asker, query)
  };

  void on(const msg::InputsQuery& query, Context& context);
  void on(msg::ReadResults plan, Context& context);
  void on(const msg::Rows& rows, Context& context);
  void on(const msg::Failure& failed, Context& context);

  std::map<std::uint64_t, Reading> readings_;
  std::map<std::uint64_t, InputReading> input_readings_;
  std::uint64_t last_tag_ = 0;
};

}  // namespace mesh
