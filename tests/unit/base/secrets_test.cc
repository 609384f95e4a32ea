#include "base/secrets.h"

#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace truepeak {
namespace {

using Command = std::vector<std::string>;

// In the cases below, a secret stands between « and ».
std::string WithSecrets(const std::string& marked) {
  return absl::StrReplaceAll(marked, {{"«", ""}, {"»", ""}});
}

std::string WithMasks(std::string marked) {
  for (size_t begin = 0; (begin = marked.find("«")) != marked.npos;) {
    marked.replace(begin, marked.find("»") + std::string_view("»").size() - begin, "***");
  }
  return marked;
}

std::string MaskedSource(std::string line) { return std::string(MaskSourceLine(line)); }

void ExpectMasked(const std::vector<Command>& cases) {
  for (const Command& marked : cases) {
    Command command, expected;
    for (const std::string& argument : marked) {
      command.push_back(WithSecrets(argument));
      expected.push_back(WithMasks(argument));
    }
    MaskCommand(command);
    EXPECT_EQ(command, expected);
    MaskCommand(command);
    EXPECT_EQ(command, expected) << "when masked again";
  }
}

TEST(Secrets, TheValueOfEachSecretNameIsMasked) {
  for (const std::string name :
       {"token",          "hf-token",       "hub_token",      "HF_TOKEN",   "accessToken",
        "password",       "db.password",    "PGPASSWORD",     "MYSQL_PWD",  "db_pass",
        "api-key",        "apikey",         "WANDB_API_KEY",  "OPENAI_KEY", "AWS_SECRET_ACCESS_KEY",
        "client_secret",  "secrets.openai", "GITHUB_PAT",     "token2",     "API_KEY_PROD",
        "HF_TOKEN_WRITE", "TOKEN_GITHUB",   "api_key_openai", "azure_key",  "gemini_key",
        "s3_key",         "dbpass",         "SSHPASS",        "creds",      "pw",
        "token-value",    "secret_id"}) {
    ExpectMasked({{"train", "--" + name + "=«two words»", "--lr=3"},
                  {"train", "--" + name, "«two words»", "data"},
                  {"env", name + "=«a;b&c»", "train"},
                  {"train", "++" + name + "=«abcd»"},
                  {"bash", "-c", absl::StrCat(name, "=«abcd» train --", name, " «efgh»; ls")}});
  }
}

TEST(Secrets, OrdinaryArgumentsAreKept) {
  ExpectMasked({{"train", "--max_tokens", "512", "--tokenizer", "gpt2", "--max-new-tokens=5"},
                {"train", "--eos_token", "</s>", "--pad_token_id=0", "--experts-per-token", "2"},
                {"train", "--token-file", "/run/token", "data", "--password-stdin", "image"},
                {"train", "--use_auth_token", "--lr", "3", "--use_auth_token", "-v"},
                {"train", "--text_key=body", "--monkey=1", "--bypass", "cache", "PWD=/home"},
                {"python", "-m", "pkg.auth", "run", "-k", "test_password_reset", "tests/"},
                {"python", "secret_sharing.py", "data", "--no-auth", "data.csv", "METRIC_KEY=acc"},
                {"train", "--sos_token", "<s>", "--num_query_token", "32", "--low_pass", "0.5"},
                {"train", "--token_dropout=0.1", "--key_padding=left", "--lowpass=80"},
                {"train", "--model=hf_Llama-2-7b-chat-finetuned-v2", "--user", "1000:1000"},
                {"run", "docker://ubuntu:22.04@sha256:abcd", "http://localhost:8000?to=a@b.org"},
                {"gh", "auth", "status", "--token="},
                {"docker", "login", "registry.example.com"},
                {"train", "http://host:80/a@b", "ssh://git@host/repo", "s3://bucket/a:b@c"},
                {"python", "-c", "token = hf_hub_download_with_retries(name)"},
                {"", "=", "--", "://"}});
}

TEST(Secrets, AScriptKeepsAllButItsSecrets) {
  for (const char* script : {
           "export HF_TOKEN='«a b c»' && train --password \"«d e f»\" --lr 3",
           "train --token \\\n  «abcd» \\\n  --lr 3",
           "TOKEN=«a\\ b\"c d\"e» train",
           "PASSWORD='«abcd»'«\\''efg'» train",
           R"(ssh node "train --token=«abcd»" && echo "done")",
           R"sh(python -c "login(token=\"«a b c»\")")sh",
           R"sh(sh -c 'login --password='"'"'«a b c»'"'"' --lr 3')sh",
           "curl -H 'Authorization: «Bearer abcd»' host",
           "srun --export=ALL,HF_TOKEN=«abcd» train",
           "wandb login «0123456789abcdef0123456789abcdef01234567»; train",
           "# don't\nlogin(token='«abcd»')\nos.environ['API_KEY'] = '«efgh»'",
           "login(token='«cut short»",
       }) {
    ExpectMasked({{"bash", "-lc", script}});
  }
}

TEST(Secrets, UrlsAndSettingsWithinAnArgumentAreMasked) {
  ExpectMasked(
      {{"train", "--db=postgres://me:«p@ss:word»@host:5432/db"},
       {"train", "redis://:«ab/cd»@host", "https://a:«bcd»@one,https://e:«fgh»@two"},
       {"train", "postgres://me:«123/abc»@host/db", "https://me:«a@b/c»@host"},
       {"curl", "--user", "me:«two words»", "-u", "me:«abcd»", "--user=me:«abcd»"},
       {"sh", "-c", "curl -u me:«abcd» host; curl --user 'me:«two words»' host"},
       {"train", R"(--config={"password": «11223344», "n": 1})", "WANDB.API_KEY", "«abcd»"},
       {"git", "clone", "https://«0123456789abcdef01234567»@host/repo"},
       {"train", "https://host/data?sv=1&sig=«abcd»&access_token=«efgh»&page=2"},
       {"train", R"(--config={"lr": 3, "api_key": "«a\"b»", "n": 1})"},
       {"docker", "run", "--env=DB_PASSWORD=«two words»", "image"},
       {"curl", "-H", "X-Api-Key:«abcd»", "https://ci-token:«efgh»@host/repo"},
       {"train", "Server=host;Password=«abcd»;Port=1"},
       {"aws", "configure", "set", "aws_secret_access_key", "«abcd»"},
       {"train", "-t", "hf_«MadeUpMadeUpMadeUpMadeUp»", "--token", "«-abcd»"}});
}

TEST(Secrets, OnlyStringsAndCommentsAreMaskedInSource) {
  for (const char* line : {
           R"(model = load("gpt2", token="«abcd»", dtype="half"))",
           R"(os.environ["HF_TOKEN"] = '«abcd»')",
           R"(os.environ.setdefault("HF_TOKEN", "«abcd»"))",
           R"(get(url, headers={"Authorization": f"«Bearer abcd»"}))",
           R"(api_key: str | None = """«abcd»""")",
           R"(token = args.token or "«abcd»")",
           R"(parser.add_argument("--token", default="«abcd»"))",
           R"(run(["train", "--token", "«abcd»", "--lr", "3"]))",
           R"(os.system("HF_TOKEN=«abcd» train --password «efgh»"))",
           R"(rows = read("mysql://me:«abcd»@host/db"))",
           R"(login("hf_«MadeUpMadeUpMadeUpMadeUp»"))",
           R"(get(url, auth=("«user»", "«abcd»"), params="page"))",
           R"(model = load(name)  # once with token=«abcd»)",
           R"(connect(cfg.get("password", "«abcd»"), os.getenv("hf_token", "«efgh»"), "db"))",
           R"(pool(api_keys=["«abcd»", "«efgh»"], name="main"))",
           R"(get(url, headers=[("Authorization", "«Bearer abcd»")]))",
           R"(login(token=str("«abcd»"), secret=rb"«efgh»", password=«11223344», port=5432))",
           R"(login(password="«abcd»" + "«efgh»", token="" if anonymous else "«ijkl»"))",
           R"(token = tokenizer("hello")[secrets["name"]]; key = 12)",
           R"(wandb.login(key="«abcd»"))",
           R"(const char password[] = "«abcd»"; Connect(password);)",
           R"(token = model(x, token=args.token, password=""))",
           R"(key = self.key(hidden)[:, :, None])",
           R"(print("token:", token, "password=" + password))",
           R"(batch = {"token": torch.zeros(9), "pad_token": "[PAD]"})",
           R"(frame = table[["token", "label"]].copy())",
       }) {
    EXPECT_EQ(MaskedSource(WithSecrets(line)), WithMasks(line));
    EXPECT_EQ(MaskedSource(WithMasks(line)), WithMasks(line));
  }
}

// The recorder masks in a buffer that holds the next argument too.
TEST(Secrets, NothingOutsideTheTextIsTouched) {
  const std::vector<std::string> pieces = {"token", "--token", "=",   ":", " ", "\"",
                                           "'",     "\\",      "://", "@", "/", ",",
                                           "a",     "[]",      "or",  "(", "#"};
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string text;
    for (size_t count = random() % 9; count > 0; --count) text += pieces[random() % pieces.size()];
    std::string buffer = "<<<<" + text + ">>>>";
    const std::span<char> inner(buffer.data() + 4, text.size());
    const std::string_view masked = round % 2 ? MaskArgument("", inner) : MaskSourceLine(inner);
    ASSERT_LE(masked.size(), text.size()) << text;
    ASSERT_TRUE(buffer.starts_with("<<<<") && buffer.ends_with(">>>>")) << text;
  }
}

}  // namespace
}  // namespace truepeak
