// Has each input read with the rights of its job's user, and removes scratch folders.
#include "files/parcel_disk.hpp"

#include "base/escape.hpp"
#include "base/log.hpp"
#include "exec/job_files.hpp"
#include "exec/service_files.hpp"
#include "files/settings.hpp"

namespace mesh {
namespace {

/// Of the tick for a look at deputies that owe answers. That for forgetting has 0.
constexpr std::uint64_t look_serial = 1;

msg::DeputyStart reading_in(const std::string& spool) {
  return {.spool = spool,
          .chunk_bytes = file_settings.chunk_bytes,
          .max_listed_parcels = file_settings.max_listed_parcels};
}

}  // namespace

ParcelDisk::ParcelDisk(const WorkerSettings& settings)
    : spool_(settings.spool),
      users_(settings.users),
      reader_(reading_in(spool_)),
      deputies_(settings, reading_in({})) {
  std::vector<std::string> spools{spool_};
  for (const UserFolder& user : user_folders_in(users_.folder)) spools.push_back(user.spool());
  for (const std::string& spool : spools) {
    for (const std::string& name : names_in(spool)) {
      if (!name.starts_with(files_folder_prefix)) continue;
      leftovers_.push_back(fmt::format("{}/{}", spool, name));
    }
  }
}

void ParcelDisk::receive(const Envelope& mail, Context& context) {
  dispatch<msg::ReadParcel, msg::RemoveFiles, msg::Tick, msg::Start>(
      mail.payload, [&](const auto& message) { on(message, context); });
  if (!(reader_.empty() && deputies_.empty()) && !std::exchange(timer_set_, true)) {
    context.after(file_settings.listing_life, msg::Tick{});
  }
  if (deputies_.owe_answers() && !std::exchange(look_set_, true)) {
    context.after(file_settings.deputy_look, msg::Tick{.serial = look_serial});
  }
}

/// The courier and all workers start anew with this actor.
void ParcelDisk::on(const msg::Start& /*start*/, Context& /*context*/) {
  for (const std::string& path : leftovers_) remove(path);
  leftovers_.clear();
}

void ParcelDisk::on(const msg::RemoveFiles& remove, Context& /*context*/) {
  if (!users_.is_other(remove.user)) {
    this->remove(files_folder(spool_, remove.folder));
  } else if (is_plain_name(remove.user)) {
    this->remove(files_folder(users_.folder_of(remove.user).spool(), remove.folder));
  }
}

void ParcelDisk::remove(const std::string& path) const {
  const Result<> removed =
      path.starts_with(spool_ + "/") ? remove_tree(path) : remove_users_tree(path);
  if (!removed) log::warning("{}", escape_controls(removed.error().message));
}

void ParcelDisk::on(const msg::Tick& tick, Context& context) {
  (tick.serial == look_serial ? look_set_ : timer_set_) = false;
  reader_.forget(context.now() - file_settings.listing_life);
  deputies_.collect(context);
}

/// A refusal goes in bulk too, so that it does not overtake the chunks before it.
void ParcelDisk::on(const msg::ReadParcel& read, Context& context) {
  if (const Result<> allowed = users_.may_touch_files(read.user); !allowed) {
    context.send_bulk(context.sender(), allowed.error(), context.tag());
  } else if (users_.is_other(read.user)) {
    deputies_.read(read, context);
  } else {
    context.send_bulk(context.sender(), reader_.read(read, context.asker(), context.now()),
                      context.tag());
  }
}

}  // namespace mesh
