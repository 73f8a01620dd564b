#include "jit/worker/worker_protocol.h"

namespace kiln {

KILN_ENCODE(Dim3, v.x, v.y, v.z)
KILN_ENCODE(Geometry, v.grid, v.block, v.cluster, v.shared_bytes, v.early, v.cooperative)
KILN_ENCODE(PlanBuffer, v.name, v.role, v.spec.dtype, v.spec.shape, v.start)
KILN_ENCODE(BufferRef, v.buffer, v.offset)
KILN_ENCODE(StatusRef, v.check)
KILN_ENCODE(CounterRef, v.counter)
KILN_ENCODE(RawBytes, v.bytes, v.pointers)
KILN_ENCODE(TextureRef, v.texture)
KILN_ENCODE(TensorMap, v.start, v.shape, v.strides, v.box, v.swizzle)
KILN_ENCODE(Untyped, v.number)
KILN_ENCODE(SetVariable, v.specialisation, v.variable, v.value, v.bytes)
KILN_ENCODE(Launch, v.specialisation, v.kernel, v.geometry, v.arguments, v.parameter_names)
KILN_ENCODE(GetVariable, v.specialisation, v.variable, v.to, v.bytes)
KILN_ENCODE(Write, v.to, v.value)
KILN_ENCODE(TextureFormat, v.dtype, v.channels, v.rank, v.extents, v.by_index, v.linear,
            v.normalized, v.address)
KILN_ENCODE(PlanTexture, v.buffer, v.format)
KILN_ENCODE(Fill, v.to, v.bytes, v.value)
KILN_ENCODE(Copy, v.to, v.from, v.bytes)
KILN_ENCODE(DataCheck, v.buffer, v.rule)
// A worker has images in place of the specialisations, and no use for the warnings.
KILN_ENCODE(Plan, v.buffers, v.before, v.steps, v.after, v.guarded, v.textures, v.checks)
KILN_ENCODE(Timing, v.samples, v.flush_l2, v.profile)

template <class Archive, class Empty>
  requires std::is_empty_v<Empty>
void serialize(Archive& /*archive*/, Empty& /*request*/) {}

KILN_ENCODE(RemoteSlice, v.buffer, v.offset)
KILN_ENCODE(AllocateRequest, v.buffer, v.bytes, v.start)
KILN_ENCODE(ImportRequest, v.buffer, v.ipc_handle)
KILN_ENCODE(CopyRequest, v.to, v.from, v.bytes)
KILN_ENCODE(ReleaseRequest, v.buffer)
KILN_ENCODE(TransferRequest, v.place, v.bytes, v.to_device)
KILN_ENCODE(StagedBinding, v.resident, v.offset, v.copy_in, v.copy_out)
KILN_ENCODE(ExecuteRequest, v.plan, v.images, v.bindings, v.timing)

std::string encode_request(const WorkerRequest& request) { return encode(request); }

WorkerRequest decode_request(std::string bytes) { return decode<WorkerRequest>(std::move(bytes)); }

}  // namespace kiln
