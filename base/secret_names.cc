#include "base/secret_names.h"

#include <algorithm>
#include <span>

#include "base/ascii.h"
#include "base/fixed_string.h"

namespace truepeak {
namespace {

// A name that ends with one of these holds a secret, even without a separator, as PGPASSWORD does.
constexpr std::string_view kSecretEndings[] = {
    "password",   "passwd",  "passphrase", "secret",      "apikey",        "accesskey", "secretkey",
    "privatekey", "authkey", "credential", "credentials", "authorization", "cookie",    "sshpass"};
// These are too short for that: they count only as a whole last word.
constexpr std::string_view kSecretLastWords[] = {"auth", "pat", "jwt", "bearer"};
// A name also holds a secret if it has one of these anywhere, unless its last word only describes
// the secret.
constexpr std::string_view kSecretWords[] = {"password", "passwords", "passwd", "secret",
                                             "secrets"};
constexpr std::string_view kDescriptions[] = {"file",   "path",  "dir",  "name", "id",
                                              "env",    "stdin", "type", "size", "len",
                                              "length", "dim",   "bits"};
// Before "token" or "pass", these make a term of machine learning.
constexpr std::string_view kModelTerms[] = {
    "bos",    "eos",    "eot",     "pad",         "unk",         "sep",      "cls",     "class",
    "mask",   "blank",  "special", "start",       "end",         "stop",     "next",    "last",
    "first",  "second", "new",     "max",         "min",         "num",      "n",       "per",
    "image",  "video",  "audio",   "placeholder", "initializer", "modifier", "forward", "backward",
    "single", "one",    "two",     "multi"};
// Most keys are those of a dictionary, as in --text_key. After these, a key is a secret.
constexpr std::string_view kKindsOfKey[] = {
    "api",     "access",     "private", "auth",   "account",   "app",          "client",
    "license", "encryption", "signing", "master", "session",   "subscription", "service",
    "hf",      "wandb",      "comet",   "openai", "anthropic", "aws"};
constexpr std::string_view kTokenPrefixes[] = {"hf_",         "ghp_",   "gho_",  "ghs_",  "ghu_",
                                               "github_pat_", "glpat-", "xoxb-", "xoxp-", "sk-"};

bool EndsWithWord(std::string_view word, std::string_view lower) {
  if (word.size() < lower.size()) return false;
  word.remove_prefix(word.size() - lower.size());
  return std::ranges::equal(word, lower, {}, ascii::ToLower);
}

bool IsWord(std::string_view word, std::string_view lower) {
  return word.size() == lower.size() && EndsWithWord(word, lower);
}

bool IsListed(std::string_view word, std::span<const std::string_view> list) {
  return std::ranges::any_of(list, [&](std::string_view entry) { return IsWord(word, entry); });
}

// Removes and returns the last run of letters, which in camelCase starts at a capital.
std::string_view TakeLastWord(std::string_view& name) {
  while (!name.empty() && !ascii::IsLetter(name.back())) name.remove_suffix(1);
  size_t start = name.size();
  while (start > 0 && ascii::IsLetter(name[start - 1])) {
    --start;
    if (ascii::IsUpper(name[start]) && start > 0 && ascii::IsLower(name[start - 1])) break;
  }
  const std::string_view word(name.data() + start, name.size() - start);
  name.remove_suffix(word.size());
  return word;
}

}  // namespace

bool IsSecretName(std::string_view name) {
  const bool is_upper_case = std::ranges::none_of(name, ascii::IsLower);
  const std::string_view last = TakeLastWord(name);
  if (IsListed(last, kDescriptions)) return false;
  for (std::string_view rest = name; !rest.empty();) {
    if (IsListed(TakeLastWord(rest), kSecretWords)) return true;
  }
  const std::string_view kind = TakeLastWord(name);
  if (EndsWithWord(last, "token") || IsWord(last, "pass")) return !IsListed(kind, kModelTerms);
  if (IsWord(last, "key")) return kind.empty() || is_upper_case || IsListed(kind, kKindsOfKey);
  // PWD alone is the working directory.
  if (IsWord(last, "pwd")) return !kind.empty() || !is_upper_case;
  if (IsWord(last, "tokens") || IsWord(last, "keys")) return IsListed(kind, kKindsOfKey);
  return IsListed(last, kSecretLastWords) || std::ranges::any_of(kSecretEndings, [&](auto ending) {
           return EndsWithWord(last, ending);
         });
}

size_t TokenPrefixLength(std::string_view word) {
  // Random text is long and has capitals, unlike the name hf_hub_download_with_retries.
  constexpr size_t kLeastRandomBytes = 20;
  const auto* prefix =
      std::ranges::find_if(kTokenPrefixes, [&](auto start) { return word.starts_with(start); });
  if (prefix == std::end(kTokenPrefixes)) return 0;
  word.remove_prefix(prefix->size());
  const std::string_view random = TakeUntil(word, ".");
  const bool is_random =
      random.size() >= kLeastRandomBytes && std::ranges::any_of(random, ascii::IsUpper);
  return is_random ? prefix->size() : 0;
}

}  // namespace truepeak
