// The part of a rank's actor that cuts what its process prints into lines, and gets them committed.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/actor.hpp"
#include "base/state.hpp"
#include "gangs/seat.hpp"
#include "schema/gang_streams.hpp"

namespace mesh {

class Outlet {
 public:
  /// Starts the life that `seat` names, and drops what is left of the one before.
  void begin(const RankSeat& seat);
  /// Goes on from a checkpoint. It comes after `begin` and before any `print`.
  void restore(const msg::OutletState& saved, const RankSeat& seat, Context& context);

  /// What the process has printed. It gets more room only for bytes that have come here.
  void print(msg::Stream stream, ByteView bytes, const RankSeat& seat, Context& context);
  /// The process will print no more, so its unfinished lines go too. This is not for a life that
  /// another will replay, since that one finishes them.
  void finish(const RankSeat& seat, Context& context);

  /// Includes the lines that are on their way, so a checkpoint need not wait for them.
  msg::OutletState save() const;
  /// Whether every whole line is committed; after `finish`, every byte.
  bool committed() const { return out_.whole == 0 && err_.whole == 0; }

  /// Says whether the mail was its own.
  bool receive(const Envelope& mail, const RankSeat& seat, Context& context);
  void on_orders(const RankSeat& seat, Context& context);

  MESH_STATE(out_, err_, launch_, incarnation_, serial_, term_, printed_, room_, held_, finished_,
             sent_at_, tick_set_)

 private:
  struct Buffer {
    /// Of the first of `bytes`. All before it is committed.
    std::uint64_t offset = 0;
    Bytes bytes;
    /// How many of them are whole lines, and how many of those are on their way.
    std::size_t whole = 0;
    std::size_t sent = 0;

    void add(ByteView more);
    /// Marks the next lines as on their way.
    void choose();
    void drop_sent();

    MESH_STATE(offset, bytes, whole, sent)
  };

  bool sending() const { return out_.sent != 0 || err_.sent != 0; }
  void on(const msg::RankOutputKept& kept, const RankSeat& seat, Context& context);
  void on_tick(const RankSeat& seat, Context& context);
  void advance(const RankSeat& seat, Context& context);
  void send(const RankSeat& seat, Context& context);
  void set_tick(Context& context);

  Buffer out_;
  Buffer err_;
  std::uint32_t launch_ = 0;
  std::uint64_t incarnation_ = 0;
  std::uint64_t serial_ = 0;
  /// Of the orders under which it last sent.
  Term term_ = Term::none;
  /// By this life's process, and what that has been allowed.
  std::uint64_t printed_ = 0;
  std::uint64_t room_ = 0;
  bool held_ = false;
  bool finished_ = false;
  Instant sent_at_;
  bool tick_set_ = false;
};

}  // namespace mesh
