#include "base/secrets.h"

#include <algorithm>

#include "base/ascii.h"
#include "base/secret_names.h"

namespace truepeak {
namespace {

constexpr size_t kMaskBytes = 3;
constexpr std::string_view kQuotes = "\"'";
constexpr std::string_view kDigits = "0123456789";
// What ends a word of the shell, or a parameter of a URL.
constexpr std::string_view kWordEnds = " \t\r\n;&|";

bool IsOneOf(char c, std::string_view set) { return set.find(c) != set.npos; }
bool IsNameCharacter(char c) { return ascii::IsLetterOrDigit(c) || IsOneOf(c, "_-."); }

// Whether `next`, as a word of its own after `name`, is a secret: "--token abc".
bool IsSecretOperand(std::string_view name, std::string_view next) {
  // Matches `wandb login KEY`. A key is far longer than the user name in other login commands.
  if (name == "login")
    return next.size() >= 32 && std::ranges::all_of(next, ascii::IsLetterOrDigit);
  // If another option follows, `name` was a switch, such as --use_auth_token.
  if (next.starts_with("--") || (next.starts_with('-') && next.size() == 2)) return false;
  return std::ranges::all_of(name, IsNameCharacter) && IsFollowedBySecret(name);
}

// Where the password starts in the value of an option such as curl's `--user me:abc`, or npos.
size_t StartOfUsersPassword(std::string_view option, std::string_view value) {
  const size_t colon = value.find(':');
  if ((option != "-u" && option != "--user" && option != "--proxy-user") || colon == value.npos) {
    return value.npos;
  }
  // Not passwords: Docker's `-u 1000:1000`, a user and a group, and the path in `python -u PATH`.
  const std::string_view user(value.data(), colon);
  const bool is_other = (!user.empty() && user.find_first_not_of(kDigits) == user.npos) ||
                        user.find('/') != user.npos || value.find("://") == colon;
  return is_other ? value.npos : colon + 1;
}

// Whether a call of this function only gives its string another type, as str and SecretStr do.
bool IsConversion(std::string_view function) {
  constexpr std::string_view kEndings[] = {"str",         "Str",       "string", "String",
                                           "string_view", "bytes",     "Bytes",  "bytearray",
                                           "Secret",      "b64decode", "fromhex"};
  return std::ranges::any_of(kEndings, [&](auto ending) { return function.ends_with(ending); });
}

// Goes through the names in a text, and masks the value after each secret one. It does not parse
// the text, which may be in any language, quoted within another, or cut short.
//
// A secret is first overwritten with "***" and NULs, so that all positions stay valid. Finish()
// then removes the NULs.
class Masker {
 public:
  enum Syntax : bool { kCommand, kSource };

  Masker(std::span<char> text, Syntax syntax) : text_(text), syntax_(syntax) {}

  void Mask(size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) text_[i] = i - begin < kMaskBytes ? '*' : '\0';
  }

  size_t EndOfName(size_t position) const {
    while (IsNameCharacter(At(position))) ++position;
    return position;
  }

  std::string_view Finish() {
    for (size_t position = 0; position < text_.size();) {
      const size_t end = EndOfName(position);
      if (end != position) {
        VisitName(position, end);
        position = end;
      } else {
        position += VisitPunctuation(position);
      }
    }
    return Slice(0, std::remove(text_.begin(), text_.end(), '\0') - text_.begin());
  }

 private:
  char At(size_t position) const { return position < text_.size() ? text_[position] : '\0'; }
  std::string_view Slice(size_t begin, size_t end) const {
    return {text_.data() + begin, end - begin};
  }
  std::string_view From(size_t begin) const {
    return Slice(std::min(begin, text_.size()), text_.size());
  }
  size_t Skip(size_t position, std::string_view set) const {
    while (IsOneOf(At(position), set)) ++position;
    return position;
  }

  // Tracks quotes, comments and URLs. Returns how many characters to move on by.
  size_t VisitPunctuation(size_t position) {
    const char c = At(position);
    if (From(position).starts_with("://")) MaskPasswordOfUrl(position + 3);
    // The n of "\n" is no part of the name after it.
    if (c == '\\' && IsOneOf(At(position + 1), "\\\"'nt")) return 2;
    in_comment_ |= open_quote_ == '\0' && (c == '#' || From(position).starts_with("//"));
    if (syntax_ == kSource && IsOneOf(c, kQuotes)) {
      open_quote_ = open_quote_ == '\0' ? c : open_quote_ == c ? '\0' : open_quote_;
    }
    return 1;
  }

  void VisitName(size_t begin, size_t end) {
    const std::string_view name = Slice(begin, end);
    const bool is_code = syntax_ == kSource && open_quote_ == '\0' && !in_comment_;
    if (const size_t prefix = TokenPrefixLength(name); prefix != 0 && !is_code) {
      return Mask(begin + prefix, end);
    }
    const bool signs_a_url =
        begin > 0 && IsOneOf(At(begin - 1), "?&") && (name == "sig" || name.ends_with("Signature"));
    // A secret's default value: add_argument("--token", default="abc"), or token = x or "abc".
    const bool is_fallback =
        has_secret_name_ && (name == "default" || name == "or" || name == "else");
    const bool is_secret = signs_a_url || is_fallback || IsSecretName(name);
    has_secret_name_ |= is_secret;
    if (is_secret) {
      const size_t literal = StartOfLiteral(begin, end);
      if (MaskLiterals(literal)) return;
      if (!is_fallback && (is_code || IsOneOf(At(end), "\\\"'"))) MaskNumber(literal);
    }
    if (is_code) return;

    const size_t value = Skip(end + 1, At(end) == '=' ? "" : " \t\\\n");
    if (name.starts_with('-') && IsOneOf(At(end), "= \t")) MaskPasswordOfUser(name, value);
    if (is_secret && At(end) == '=' && At(value) != '=') {
      Mask(value, EndOfWord(value));
    } else if (is_secret && From(end).starts_with(": ")) {
      // A header may have several words: "Authorization: Bearer abc".
      Mask(value, value + std::min(From(value).find_first_of("\"'\\\n"), From(value).size()));
    } else if (is_secret && At(end) == ':' && !IsOneOf(At(end + 1), ":/*")) {
      // Masks "X-Api-Key:abc", but not the user of a URL whose password has just been masked.
      Mask(end + 1, EndOfWord(end + 1));
    } else if (IsOneOf(At(end), " \t") && (is_secret || name == "login")) {
      const size_t value_end = EndOfWord(value);
      if (At(value) != '=' && IsSecretOperand(name, Slice(value, value_end)))
        Mask(value, value_end);
    }
  }

  // Returns where a literal value would start, after the name that spans [begin, position).
  size_t StartOfLiteral(size_t begin, size_t position) {
    const std::string_view name = Slice(begin, position);
    const bool is_first_argument = begin >= 2 && At(begin - 2) == '(';
    // The name itself may be a string, as in {"token": "abc"} and environ["TOKEN"] = "abc".
    const size_t after_quote = Skip(position, "\\\"'");
    const bool is_quoted = after_quote != position;
    position = Skip(after_quote + (From(after_quote).starts_with("[]") ? 2 : 0), "] \t");
    // Skips the comma in ["--token", "abc"] and get("token", "abc"), but not in ["token", "label"].
    if (is_quoted && At(position) == ',' &&
        (is_first_argument || name.starts_with('-') ||
         std::ranges::none_of(name, ascii::IsLower))) {
      ++position;
    } else if (is_quoted && !IsOneOf(At(position), ":=")) {
      return text_.size();
    } else if (At(position) == ':') {
      position = SkipAnnotation(position + 1);
    }
    position = Skip(position, " \t=!({");
    // Skips the bracket that opens a list of secrets, but not that of the index in secrets["name"].
    if (At(position) == '[' && IsOneOf(At(position - 1), " =:(")) ++position;
    if (const size_t call = EndOfName(position);
        At(call) == '(' && IsConversion(Slice(position, call))) {
      position = call + 1;
    }
    position = SkipStringPrefix(position);
    // In print("token:", token), the quote ends a string.
    return !is_quoted && At(position) == open_quote_ ? text_.size() : position;
  }

  // Skips the prefix of a string literal, as in rb"abc".
  size_t SkipStringPrefix(size_t position) const {
    const size_t quote = Skip(position, "rbfuRBFL8$");
    return quote - position <= 2 && IsOneOf(At(quote), kQuotes) ? quote : position;
  }

  // Masks a number, such as a PIN. A short number is kept: it is more likely an index or a size.
  void MaskNumber(size_t position) {
    constexpr size_t kLeastDigits = 4;
    if (Skip(position, kDigits) >= position + kLeastDigits) Mask(position, EndOfName(position));
  }

  void MaskPasswordOfUser(std::string_view option, size_t begin) {
    const char quote = IsOneOf(At(begin), kQuotes) ? At(begin++) : '\0';
    const size_t end = quote != '\0' ? begin + std::min(From(begin).find(quote), From(begin).size())
                                     : EndOfWord(begin);
    if (begin >= end) return;
    const size_t password = StartOfUsersPassword(option, Slice(begin, end));
    if (password != std::string_view::npos) Mask(begin + password, end);
  }

  // In `token: str | None = "abc"`, goes from after the colon to the equals sign.
  size_t SkipAnnotation(size_t position) const {
    size_t end = position;
    while (IsNameCharacter(At(end)) || IsOneOf(At(end), " []|")) ++end;
    const bool has_literal = At(end) == '=' && IsOneOf(At(Skip(end + 1, " ")), kQuotes);
    return has_literal ? end : position;
  }

  // Masks the string at `position`, or all strings of a tuple, list or sum: auth=("me", "abc").
  // False if no string starts there.
  bool MaskLiterals(size_t position) {
    size_t end = MaskLiteral(position);
    if (end == position) return false;
    const size_t before = Slice(0, position).find_last_not_of("rbfuRBFL");
    const bool is_list = IsOneOf(At(before), "([");
    while (true) {
      const bool has_comma = is_list && At(end) == ',';
      if (!has_comma && (syntax_ != kSource || open_quote_ != '\0')) return true;
      const size_t next = SkipStringPrefix(Skip(end + (has_comma ? 1 : 0), " +"));
      end = MaskLiteral(next);
      if (end == next) return true;
    }
  }

  // Masks a string literal and returns its end, which is `position` if none starts there.
  size_t MaskLiteral(size_t position) {
    // A quote is " or ', Python's """, or \" or '\'' in a script within a script.
    size_t begin = Skip(position, "\\\"'");
    while (begin > position && At(begin - 1) == '\\') --begin;
    if (begin == position) return position;
    const std::string_view quote = Slice(position, begin);
    const bool is_empty =
        quote.size() % 2 == 0 && quote.ends_with(Slice(position, begin - quote.size() / 2));
    if (is_empty || From(begin).starts_with("--")) return begin;
    size_t end = begin;
    while (end < text_.size() && !From(end).starts_with(quote)) end += At(end) == '\\' ? 2 : 1;
    Mask(begin, std::min(end, text_.size()));
    // The shell joins what follows without a space: 'it'\''s'.
    const size_t rest = end + quote.size();
    if (syntax_ == kCommand && (ascii::IsLetterOrDigit(At(rest)) || At(rest) == '\\')) {
      Mask(rest, EndOfWord(rest));
    }
    return rest;
  }

  size_t EndOfWord(size_t position) const {
    for (; position < text_.size() && !IsOneOf(At(position), kWordEnds); ++position) {
      const char c = At(position);
      if (c == '\\') ++position;
      if (!IsOneOf(c, kQuotes)) continue;
      // Either the quote ends a string that the word is in, or the word goes on in quotes.
      const char next = At(position + 1);
      if (next == '\0' || IsOneOf(next, kWordEnds) || IsOneOf(next, ",)]}\"'")) break;
      position += 1 + std::min(From(position + 1).find(c), From(position + 1).size());
    }
    return std::min(position, text_.size());
  }

  // Tells http://host.org:81/a@b from postgres://me:81/a@host. `begin` is just after "://".
  bool IsPort(size_t begin, size_t colon) const {
    const std::string_view host = Slice(begin, colon);
    const size_t end = Skip(colon + 1, kDigits);
    if (host.find('@') != host.npos) return true;
    if (end == colon + 1 || !IsOneOf(At(end), "/?#")) return false;
    const std::string_view port = Slice(colon + 1, end);
    return host == "localhost" || host.find('.') != host.npos || port == "80" || port == "443" ||
           port == "8000" || port == "8080";
  }

  // Masks the password in SCHEME://user:password@host. `begin` is just after "://".
  void MaskPasswordOfUrl(size_t begin) {
    size_t end = begin;
    while (end < text_.size() && !IsOneOf(At(end), " \t\n\"'") && !From(end).starts_with("://")) {
      ++end;
    }
    const std::string_view url = Slice(begin, end);
    const size_t path = std::min(url.find('/'), url.size());
    const size_t colon = url.find(':');
    // People forget to escape a slash or an @ in a password, so a password lasts until the last @,
    // other than the one before a container image's digest.
    size_t at = url.rfind('@', url.find("@sha256:") - 1);
    if (colon >= path || IsPort(begin, begin + colon)) at = url.rfind('@', std::min(colon, path));
    if (at == url.npos || From(begin + at).starts_with("@sha256:")) return;
    // Git and pip take a token in place of the user's name.
    constexpr size_t kLeastTokenBytes = 20;
    if (std::min(colon, at) >= kLeastTokenBytes) Mask(begin, begin + std::min(colon, at));
    if (colon < at) Mask(begin + colon + 1, begin + at);
  }

  std::span<char> text_;
  Syntax syntax_;
  // Only in source: the quote that began the string which the scan is in, or NUL.
  char open_quote_ = '\0';
  bool in_comment_ = false;
  bool has_secret_name_ = false;
};

}  // namespace

std::string_view MaskArgument(std::string_view previous, std::span<char> argument) {
  const std::string_view text(argument.data(), argument.size());
  Masker masker(argument, Masker::kCommand);
  // After -c or -lc comes a script, where a value ends at a space. Elsewhere the shell has already
  // taken the quotes away, so a value is all the rest of its argument.
  const bool is_script =
      previous.starts_with('-') && previous.ends_with('c') && previous.size() <= 5;
  if (IsSecretOperand(previous, text)) masker.Mask(0, text.size());
  if (const size_t password = StartOfUsersPassword(previous, text); password != text.npos) {
    masker.Mask(password, text.size());
  }
  // Hydra adds a setting with "+db.password=abc", and an option may hold one: "--env=TOKEN=abc".
  for (size_t begin = std::min(text.find_first_not_of('+'), text.size()); !is_script;) {
    const size_t end = masker.EndOfName(begin);
    if (end == text.size() || text[end] != '=') break;
    if (IsSecretName({text.data() + begin, end - begin})) masker.Mask(end + 1, text.size());
    begin = end + 1;
  }
  return masker.Finish();
}

std::string_view MaskSourceLine(std::span<char> line) {
  return Masker(line, Masker::kSource).Finish();
}

}  // namespace truepeak
