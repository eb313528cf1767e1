// The flags of mesh-node that set an option to a value. Host files are checked against them too.
#pragma once

#include <array>

namespace mesh {

struct NodeFlag {
  const char* key;
  const char* value;
  const char* help;
};

constexpr std::array node_flags{
    NodeFlag{"dir", "DIR", "State folder (MESH_DIR; default $XDG_STATE_HOME/mesh)"},
    NodeFlag{"name", "NAME", "This member's name (default: the host's)"},
    NodeFlag{"listen", "HOST:PORT", "Where to listen (127.0.0.1:7421); port 0 picks one"},
    NodeFlag{"advertise", "HOST:PORT", "Where others reach this member, if that differs"},
    NodeFlag{"join", "TOKEN", "Join the fleet whose `mesh invite` printed this (MESH_JOIN)"},
    NodeFlag{"cpus", "N", "CPUs to offer (default: all that it may use); 0 runs nothing"},
    NodeFlag{"mem", "SIZE", "Memory to offer, such as 16G (default: all that it may use)"},
    NodeFlag{"gpus", "LIST",
             "GPUs to offer: all (default), none, or numbers and UUIDs, such as 0,2"},
    NodeFlag{"label", "KEY=VALUE", "Describe this member; may be repeated"},
    NodeFlag{"resource", "NAME=N", "Offer some of a named resource; may be repeated"},
    NodeFlag{"when-busy", "WHAT",
             "When the host's owner is using it: finish (default), evict or ignore"},
    NodeFlag{"blob-quota", "SIZE", "Disk for programs and outputs (default: half of the room)"},
    NodeFlag{"blob-grace", "DURATION", "How long a blob that nothing names is kept (10m)"},
    NodeFlag{"http", "HOST:PORT", "Serve the web page, the API and metrics here; or off (default)"},
    NodeFlag{"http-cert", "FILE",
             "Serve them by TLS with this PEM certificate; needed off loopback"},
    NodeFlag{"http-key", "FILE", "The certificate's PEM key"},
    NodeFlag{"log-level", "LEVEL", "debug, info (default), warning, error or off"},
};

}  // namespace mesh
