#pragma once

// Memory that would otherwise count for whichever scope happened to need it first.
namespace truepeak::scopes {

// Whether what `caller` takes from the driver is for a handle that all scopes use.
bool AllocatesForAll(const void* caller);

}  // namespace truepeak::scopes
