// The one kernel that mesh brings itself. builtin.ptx says the same in PTX, which is what runs, so
// that building mesh needs no toolkit.

/// Lists the values that are not zero as pairs of an index and a value, in any order. `*found`
/// counts them all, though only `room` pairs are written.
extern "C" __global__ void mesh_gather(const long long* values, unsigned count, unsigned* found,
                                       long long* pairs, unsigned room) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= count) return;
  const long long value = values[index];
  if (value == 0) return;
  const unsigned place = atomicAdd(found, 1U);
  if (place >= room) return;
  pairs[2 * place] = index;
  pairs[2 * place + 1] = value;
}
