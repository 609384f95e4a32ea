#pragma once

#include <string_view>

namespace truepeak {

// Whether an option, variable or field of this name holds a secret. `--hf-token`, `db.password` and
// `apiKey` do; `--max_tokens`, `eos_token` and `--password-file` do not.
bool IsSecretName(std::string_view name);

// Whether the word after `name` and a space is a secret. It is after `--hf-token` and the setting
// `wandb.api_key`, but not after the switch `--no-auth` or the module `pkg.auth`.
bool IsFollowedBySecret(std::string_view name);

// The length of the prefix, such as "hf_" or "ghp_", if `word` has the form of a well-known
// service's access token. Otherwise 0.
size_t TokenPrefixLength(std::string_view word);

}  // namespace truepeak
