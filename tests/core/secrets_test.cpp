#include "core/secrets.h"
#include "base/random.h"
#include "sweeps/masking.h"
#include "tests/support/expect.h"
#include "tests/support/fixtures.h"

namespace nightbench {

TEST(SecretNames, AreThoseOfCredentialsAndNotOfALanguageModelsTokens) {
  for (const char* name :
       {"HF_TOKEN", "env.HF_TOKEN", "--api-key", "OPENAI_API_KEY", "apiKey", "PGPASSWORD", "--hf-token",
        "AWS_SECRET_ACCESS_KEY", "client_secret", "GH_TOKEN_2", "HF_TOKEN_READ", "API_KEY_PROD",
        "DB_PASSWORD_PROD", "--api-keys", "GITHUB_PAT", "HFTOKEN"})
    EXPECT_TRUE(is_secret_name(name)) << name;
  for (const char* name : {"max_tokens", "--tokenizer", "eos_token", "--pad-token", "per_token",
                           "time_to_first_token", "HF_TOKEN_PATH", "--token-file", "sort_key",
                           "token_healing", "eos_token_id", "API_KEY_FILE", "pass", "PWD", "secrets", ""})
    EXPECT_FALSE(is_secret_name(name)) << name;
}

TEST(SecretsInText, AreMaskedInEachWayThatTheyAreWritten) {
  for (const auto& [text, masked] : std::vector<std::pair<std::string, std::string>>{
           {"HF_TOKEN=abc123 python x.py", "HF_TOKEN=*** python x.py"},
           {"serve --api-key k3y --port 80", "serve --api-key *** --port 80"},
           {"serve --api-key k3y a1b2c3d4e5f6 'f6e5d4c3b2a1' x", "serve --api-key *** *** '***' x"},
           {"serve --api-key k3y Llama-3-8B-Instruct", "serve --api-key *** Llama-3-8B-Instruct"},
           {"--password='a b c' -v", "--password='***' -v"},
           {R"({"api_key": "k3y", "n": 1})", R"({"api_key": "***", "n": 1})"},
           {R"(['--api-key', 'k3y'])", R"(['--api-key', '***'])"},
           {R"([["X-API-Key", "k3y"], ["X-Trace", "on"]])", R"([["X-API-Key", "***"], ["X-Trace", "on"]])"},
           {R"({"Ocp-Apim-Subscription-Key": "k3y"})", R"({"Ocp-Apim-Subscription-Key": "***"})"},
           {"x --api-key \\\n  k3y", "x --api-key \\\n  ***"},
           {"os.environ['A_API_KEY'] = 'k3y'", "os.environ['A_API_KEY'] = '***'"},
           {"curl -u me:k3y https://a1b2c3d4e5f6@h/?sig=a1b2c3d4e5f6", "curl -u *** https://***@h/?sig=***"},
           {"Authorization: Bearer eyJhbGci.x9", "Authorization: Bearer ***"},
           {"https://me:p@ss@host/r.git", "https://me:***@host/r.git"},
           {"https://host/x?access_token=abc123&y=1", "https://host/x?access_token=***&y=1"},
           {"using hf_" + std::string(34, 'a') + ".", "using ***."}})
    EXPECT_EQ(without_secrets(text), masked);
}

TEST(SecretsInText, LeaveWhatAnEngineUsuallyPrints) {
  for (const char* text :
       {"EOS token        = 2 '</s>'", "token: 15043", "token=hello", "hf_hub_download(x)",
        "ms per token: 12.53211", "task-0123456789abcdefgh", "--api-key $KEY", "--api-key {key}",
        "ssh://git@host:22/r", "use_auth_token=True", "--max-tokens 4096000",
        "--max-total-token 131072 --router-token greedy", "sk-distilled-small-v1 hf_DeepSeekR1DistillQwen7B",
        "python -u bench.py --key prompt", "PWD=/home/user1/benchmarks", "needs a token: openssl makes one"})
    EXPECT_EQ(without_secrets(text), text);
}

TEST(SecretsInText, OneThatALogNamesOnceIsMaskedInAllOfIt) {
  EXPECT_EQ(log_without_secrets("+ API_KEY=zebra123\nusing zebra123"), "+ API_KEY=***\nusing ***");
}

TEST(SecretsInText, AShortOneIsMaskedInALogButNotInASettingOrAFigure) {
  remember_secret("quokka");
  remember_secret("765432");
  EXPECT_EQ(log_without_secrets("key quokka, pin 765432. Speed 10.765432"),
            "key ***, pin ***. Speed 10.765432");
  EXPECT_EQ(describe(with_secrets_masked({{"backend", "quokka"}, {"n", 765432}})), "backend=quokka n=765432");
}

TEST(SecretsInText, OneThatTheCutOfALogGoesThroughLeavesNoPart) {
  EXPECT_EQ(log_without_secrets("key hunt\n[9 bytes left out]\ner2 done"), "key \n[9 bytes left out]\n done");
}

TEST(SecretsInText, LieWithinAnyMangledText) {
  Random random(7);
  for (int round = 0; round < 3000; ++round) {
    const std::string text =
        mutated(R"(a --api-key "k3y" TOKEN=\"x1\" https://u:p@h Bearer abcd1234 password: 'zz9 y')", random,
                "\"'\\=:@ -{},\n");
    for (const SecretSpan& span : find_secrets(text)) ASSERT_LE(span.start + span.size, text.size()) << text;
  }
}

TEST(SecretsInASweep, AreMaskedAndGiveTheSamePointsBack) {
  const std::string yaml = R"(x-key: &key zebra-alias-1
params:
  engine: command
  command: [sh, -c, 'A_TOKEN=zebra-line run {key} --api-key {key}', --password=zebra with spaces, *key,
            --api-key, zebra-first, zebra2second2, zebra3third33]
  env.MY_TOKEN: *key
  key: zebra-placeholder
  version: '3.10'
  rate: 0.5
matrix: {env.API_KEY: [zebra-one, zebra-two], batch: {from: 1, to: 2}}
)";
  Submission submission{.file = "s.yaml", .text = yaml, .sets = {"env.PGPASSWORD=12345678", "trials=2"}};
  const auto written = plan_from(yaml, submission.sets);
  mask_secrets(submission);
  EXPECT_THAT(submission.text + submission.sets[0],
              AllOf(Not(HasSubstr("zebra")), Not(HasSubstr("12345678"))));
  const auto masked = plan_from(submission.text, submission.sets);
  ASSERT_EQ(masked->size(), 4);
  for (size_t point = 0; point < 4; ++point)
    EXPECT_EQ(describe(with_secrets_revealed(masked->params(point), submission.secrets)),
              describe(written->params(point)));
}

TEST(SecretsInASweep, OneWithNoneStaysAsItWasWritten) {
  Submission submission{.file = "s.yaml", .text = "# a comment\n" + command_sweep(2)};
  mask_secrets(submission);
  EXPECT_EQ(submission.text, "# a comment\n" + command_sweep(2));
}

}  // namespace nightbench
