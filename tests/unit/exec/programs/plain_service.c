/* A service in C99 that counts its calls. With WRONG_ABI it claims another version of the ABI. */
#include <mesh/service.h>

MESH_DECLARE_SERVICE(3, 1);

static int start(const mesh_start* given, void** state) {
  *state = (void*)given->host;
  return given->host->resize(given->host, 1);
}

static void call(void* state, mesh_bytes request) {
  const mesh_host* host = state;
  const char digit = (char)('0' + ++*(char*)host->view);
  host->answer(host, request.data, request.size);
  host->answer(host, &digit, 1);
}

#ifdef WRONG_ABI
#define VERSION (MESH_ABI_VERSION + 1)
#else
#define VERSION MESH_ABI_VERSION
#endif

const mesh_service* mesh_service_entry(void) {
  static const mesh_service service = {
      .size = sizeof service, .abi_version = VERSION, .start = start, .call = call};
  return &service;
}
