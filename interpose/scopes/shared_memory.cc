
#include <algorithm>

#include "base/fixed_string.h"
#include "interpose/frameworks/roles.h"
#include "interpose/frameworks/torch/role_guesses.h"
#include "interpose/loader/loaded_objects.h"
#include "interpose/scopes/hooked_call.h"
#include "interpose/scopes/scopes.h"
#include "proto/fields.h"

namespace truepeak::scopes {
namespace {

constexpr std::string_view kLibraries[] = {"libcublas", "libcudnn", "libcusolver", "libcusparse",
                                           "libnccl"};

Word WorkForAllScopes(const HookedCall& call) {
  pools::roles_of_thread.latest_block = nullptr;
  const Word result = InUse() ? call.ForwardIn(kShared) : call.Forward();
  pools::RecordRoleIfNew(pools::roles_of_thread.latest_block, field::Role::kWorkspace);
  return result;
}

}  // namespace

bool AllocatesForAll(const void* caller) {
  if (!InUse()) return false;
  const std::optional<dl_phdr_info> object = loaded_objects::Around(caller);
  return object && std::ranges::any_of(kLibraries, [&](std::string_view name) {
           return Basename(object->dlpi_name).starts_with(name);
         });
}

// In these functions PyTorch takes cuBLAS's workspaces from its own pool, and keeps them for good.
TRUEPEAK_HOOK_CALL(GetBlasHandle, WorkForAllScopes, "_ZN2at4cuda24getCurrentCUDABlasHandleEv");
TRUEPEAK_HOOK_CALL(GetBlasHandleWithSetup, WorkForAllScopes,
                   "_ZN2at4cuda24getCurrentCUDABlasHandleEb");
TRUEPEAK_HOOK_CALL(GetBlasLtWorkspace, WorkForAllScopes, "_ZN2at4cuda22getCUDABlasLtWorkspaceEv");
TRUEPEAK_HOOK_CALL(GetBlasLtWorkspaceOfSize, WorkForAllScopes,
                   "_ZN2at4cuda22getCUDABlasLtWorkspaceEm");

}  // namespace truepeak::scopes
