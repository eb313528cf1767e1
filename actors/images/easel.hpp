// The actor that holds a member's canvases, and reads and writes their files.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "base/actor.hpp"
#include "exec/worker_settings.hpp"
#include "images/picture.hpp"

namespace mesh {

/// All that an easel needs of a disk.
class EaselFiles {
 public:
  static std::unique_ptr<EaselFiles> in(const WorkerSettings& settings);

  EaselFiles() = default;
  EaselFiles(const EaselFiles&) = delete;
  EaselFiles& operator=(const EaselFiles&) = delete;
  virtual ~EaselFiles() = default;

  virtual Result<ReadBlob> open_blob(const std::string& path) = 0;
  /// Saves the canvas in the spool folder under that name, and returns its path.
  virtual Result<std::string> spool(const Canvas& canvas, const std::string& name) = 0;
  /// Removes a spool file, unless it has been adopted.
  virtual void discard(const std::string& path) = 0;
  virtual Result<> paint(const Canvas& canvas, const Tone& tone, const std::string& path,
                         const std::string& user) = 0;
};

/// Does as it is told: the assembler sees to it that each item comes once, and bounds the canvases.
class Easel final : public Actor {
 public:
  explicit Easel(std::unique_ptr<EaselFiles> files) : files_(std::move(files)) {}
  explicit Easel(const WorkerSettings& settings) : files_(EaselFiles::in(settings)) {}

  void receive(const Envelope& mail, Context& context) override;
  bool blocks() const override { return true; }

 private:
  struct Work {
    Canvas canvas;
    /// Its last spool file.
    std::string saved;
  };

  Payload open(const msg::OpenCanvas& request);
  Payload serve(msg::AddTiles request, Work& work, const Context& context);
  Payload serve(const msg::PaintCanvas& request, Work& work, const Context& context);
  Payload serve(const msg::SaveCanvas& request, Work& work, const Context& context);
  Result<msg::TilesAdded> add(std::vector<msg::ItemTiles> payloads, Canvas& canvas);
  void close(JobId job);

  std::unique_ptr<EaselFiles> files_;
  std::map<JobId, Work> works_;
};

}  // namespace mesh
