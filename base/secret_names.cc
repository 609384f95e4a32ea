#include "base/secret_names.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/ascii.h"
#include "base/fixed_string.h"

namespace truepeak {
namespace {

// A name that ends with one of these holds a secret, even without a separator, as PGPASSWORD does.
constexpr std::string_view kSecretEndings[] = {
    "password",    "passwd",        "passphrase", "secret",   "apikey",
    "accesskey",   "secretkey",     "privatekey", "authkey",  "credential",
    "credentials", "authorization", "cookie",     "passcode", "webhook"};
// Words that mark a secret only as a name's whole last word, being too short to match as endings.
constexpr std::string_view kSecretLastWords[] = {"auth", "pat",   "jwt", "bearer",
                                                 "cred", "creds", "pw"};
// A name also holds a secret if it has one of these anywhere, unless its last word only describes
// the secret.
constexpr std::string_view kSecretWords[] = {"password", "passwords", "passwd", "secret",
                                             "secrets"};
constexpr std::string_view kDescriptions[] = {"file",  "path", "dir",   "name",  "id",     "env",
                                              "stdin", "type", "size",  "len",   "length", "dim",
                                              "bits",  "ids",  "count", "limit", "budget"};
// Words that make a following "token" or "pass" a term of machine learning, as in eos_token.
constexpr std::string_view kModelTerms[] = {
    "bos",     "eos",    "eot",     "pad",         "unk",         "sep",      "cls",     "class",
    "mask",    "blank",  "special", "start",       "end",         "stop",     "next",    "last",
    "first",   "second", "new",     "max",         "min",         "num",      "n",       "per",
    "image",   "video",  "audio",   "placeholder", "initializer", "modifier", "forward", "backward",
    "single",  "one",    "two",     "multi",       "sos",         "query",    "prefix",  "think",
    "predict", "low",    "high",    "band"};
// Prefixes that make an ordinary word of "pass", as in "bypass".
constexpr std::string_view kStartsOfWords[] = {"by", "com", "encom", "sur", "over", "under"};
// Words that make a following "key" a dictionary's, as in --text_key. Any other key is a secret.
constexpr std::string_view kDictionaryKeys[] = {
    "text",    "label",   "labels",   "target",   "input",  "output",  "image",   "audio",  "video",
    "caption", "prompt",  "response", "question", "answer", "content", "feature", "column", "field",
    "metric",  "monitor", "loss",     "score",    "reward", "sort",    "group",   "split",  "index",
    "join",    "cache",   "dataset",  "state",    "dict",   "mask",    "obs",     "action", "rng",
    "prng",    "num",     "query",    "stage",    "length", "weight",  "id",      "name"};
// Words that say what a key or a token opens, which makes it a secret anywhere in a name.
constexpr std::string_view kKindsOfKey[] = {
    "api",        "access",  "private",   "auth",    "account",      "app",     "client", "license",
    "encryption", "signing", "master",    "session", "subscription", "service", "hf",     "wandb",
    "comet",      "openai",  "anthropic", "aws",     "azure",        "gemini",  "google", "github",
    "gitlab",     "slack",   "hub",       "ssh",     "bot",          "refresh"};
// Words that say which of several secrets is meant, as in TOKEN_PROD.
constexpr std::string_view kVariants[] = {"prod",  "production", "dev",   "staging", "test",
                                          "ci",    "read",       "write", "ro",      "rw",
                                          "admin", "value",      "old",   "backup"};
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

bool SaysWhichSecret(std::string_view word) {
  return IsListed(word, kKindsOfKey) || IsListed(word, kVariants);
}

// Whether a name that ends in the words `kind` (or none) and `last` holds a secret.
bool EndsASecretName(std::string_view kind, std::string_view last, bool is_upper_case) {
  if (EndsWithWord(last, "token") || IsWord(last, "pass")) return !IsListed(kind, kModelTerms);
  if (EndsWithWord(last, "pass")) {
    last.remove_suffix(std::string_view("pass").size());
    return !IsListed(last, kModelTerms) && !IsListed(last, kStartsOfWords);
  }
  if (IsWord(last, "key")) return !IsListed(kind, kDictionaryKeys);
  // PWD alone is the working directory.
  if (IsWord(last, "pwd")) return !kind.empty() || !is_upper_case;
  if (IsWord(last, "tokens") || IsWord(last, "keys")) return IsListed(kind, kKindsOfKey);
  return IsListed(last, kSecretLastWords) || std::ranges::any_of(kSecretEndings, [&](auto ending) {
           return EndsWithWord(last, ending);
         });
}

size_t LongestRunOfLettersAndDigits(std::string_view text) {
  size_t longest = 0;
  while (!text.empty()) longest = std::max(longest, TakeUntil(text, "-_").size());
  return longest;
}

}  // namespace

bool IsSecretName(std::string_view name) {
  const bool is_upper_case = std::ranges::none_of(name, ascii::IsLower);
  std::string_view next = TakeLastWord(name);
  std::string_view word = TakeLastWord(name);
  // Vault's secret_id is the secret itself.
  if (IsListed(next, kDescriptions)) return IsWord(word, "secret") && IsWord(next, "id");
  if (IsListed(next, kSecretWords) || EndsASecretName(word, next, is_upper_case)) return true;
  // A qualifier may follow the secret's word, as in API_KEY_PROD. But --token_dropout is no secret.
  while (!word.empty()) {
    const std::string_view kind = TakeLastWord(name);
    if (IsListed(word, kSecretWords)) return true;
    const bool is_qualified = IsListed(kind, kKindsOfKey) || SaysWhichSecret(next) ||
                              (is_upper_case && EndsWithWord(word, "token"));
    if (is_qualified && EndsASecretName(kind, word, is_upper_case)) return true;
    next = std::exchange(word, kind);
  }
  return false;
}

bool IsFollowedBySecret(std::string_view name) {
  if (!IsSecretName(name)) return false;
  const bool is_option = name.starts_with('-');
  std::string_view words = name;
  words.remove_prefix(std::min(name.find_first_not_of('-'), name.size()));
  const std::string_view first = TakeUntil(words, "-_.");
  constexpr std::string_view kSwitches[] = {"no", "skip", "disable", "without"};
  if (is_option) return !IsListed(first, kSwitches);
  // A single word is prose or a subcommand. A setting's name has several: aws_secret_access_key.
  if (words.empty()) return false;
  if (std::ranges::none_of(name, ascii::IsLower)) return true;
  // A module, a test or a file may be named after a secret too.
  const std::string_view last = TakeLastWord(name);
  return first != "test" && last != "auth" && (IsSecretName(last) || SaysWhichSecret(last));
}

size_t TokenPrefixLength(std::string_view word) {
  // Random text is long and has capitals, unlike the name hf_hub_download_with_retries.
  constexpr size_t kLeastRandomBytes = 20;
  constexpr size_t kLongestPlainWordBytes = 15;
  const auto* prefix =
      std::ranges::find_if(kTokenPrefixes, [&](auto start) { return word.starts_with(start); });
  if (prefix == std::end(kTokenPrefixes)) return 0;
  word.remove_prefix(prefix->size());
  const std::string_view random = TakeUntil(word, ".");
  // "hf_" and "sk-" also begin ordinary names, such as hf_Llama-2-7b-chat-finetuned.
  const bool is_made_of_words = (*prefix == "hf_" || *prefix == "sk-") &&
                                LongestRunOfLettersAndDigits(random) <= kLongestPlainWordBytes;
  const bool is_random = random.size() >= kLeastRandomBytes && !is_made_of_words &&
                         std::ranges::any_of(random, ascii::IsUpper);
  return is_random ? prefix->size() : 0;
}

}  // namespace truepeak
