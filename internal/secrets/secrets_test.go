package secrets_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/secrets"
)

func TestNamesThatGiveASecretAway(t *testing.T) {
	for want, names := range map[bool]string{
		true:  "HF_TOKEN OPENAI_API_KEY aws_secret_access_key DB_PASSWORD GITHUB_PAT --api-key --hf-token -hft --bearer SLACK_WEBHOOK_URL Authorization",
		false: "MAX_TOKENS EOS_TOKEN_ID TOKENIZERS_PARALLELISM PATH SSH_AUTH_SOCK --max-tokens --eos-token --api-key-file MONKEY",
	} {
		for name := range strings.FieldsSeq(names) {
			if secrets.IsName(name) != want {
				t.Errorf("IsName(%s) is not %t", name, want)
			}
		}
	}
}

func TestACommandLineKeepsAllButItsSecrets(t *testing.T) {
	for line, want := range map[string]string{
		"serve --api-key abc --port 80":                "serve --api-key <secret> --port 80",
		"serve --api-key=abc --max-tokens=64":          "serve --api-key=<secret> --max-tokens=64",
		"env HF_TOKEN=long-value run --tag long-value": "env HF_TOKEN=<secret> run --tag <secret>",
		"get https://me:p4ssw0rd@example.com/model":    "get https://me:<secret>@example.com/model",
		"run hf_abcdefghijklmnopqrstuvwxyz":            "run <secret>",
		"serve --no-auth --port 80":                    "serve --no-auth --port 80",
	} {
		var set secrets.Set
		set.AddArgs(strings.Fields(line))
		if got := strings.Join(set.HideArgs(strings.Fields(line)), " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestSecretsAreFoundInsideAShellsCommand(t *testing.T) {
	var set secrets.Set
	args := []string{"sh", "-c", `A=1 HF_TOKEN=first-one ./serve --api-key "second-one"; exit`}
	set.AddArgs(args)
	if got := set.HideArgs(args)[2]; got != `A=1 HF_TOKEN=<secret> ./serve --api-key "<secret>"; exit` {
		t.Errorf("got %s", got)
	}
}

func TestAShortSecretIsHiddenOnlyUnderItsName(t *testing.T) {
	var set secrets.Set
	set.AddVariable("USE_AUTH", "1")
	if got := set.HideVariables(map[string]string{"USE_AUTH": "1", "GRAPHS": "1"}); got["USE_AUTH"] != secrets.Hidden || got["GRAPHS"] != "1" {
		t.Errorf("got %v", got)
	}
}

func TestASecretThatContainsAnotherGoesWhole(t *testing.T) {
	var set secrets.Set
	set.Add("prefix")
	set.Add("prefix-and-more")
	if got := set.Hide("a prefix-and-more b"); got != "a <secret> b" {
		t.Errorf("got %s", got)
	}
}

func TestSecretsAreFoundWhereverACommandKeepsThem(t *testing.T) {
	for _, args := range [][]string{
		{"-H", "X-Api-Key: LEAKED-value"}, {"-H", "Authorization: Basic LEAKED-value"}, {"--header=authorization:Bearer LEAKED-value"},
		{"-HPRIVATE-TOKEN: LEAKED-value"}, {"-H", "Cookie: a=b; session=LEAKED-value"}, {"-u", "me:LEAKED-value"},
		{"--config", `{"n": 1, "auth": {"api_key": "LEAKED value"}}`}, {`--headers={"Authorization": "Bearer LEAKED-value"}`},
		{"sh", "-c", `serve --config "{\"password\":\"LEAKED-value\"}" && curl -H 'X-Auth-Token: LEAKED-other' x`},
		{"https://LEAKED-value@example.com/x"}, {"--url=https://example.com/x?a=1&access_token=LEAKED-value&b=2"},
		{"https://example.com/x?X-Amz-Expires=9&X-Amz-Signature=LEAKED%2Fvalue"}, {"https://example.com/x?sv=1&sig=LEAKED-value"},
		{"--api-key", "LEAKED-first", "LEAKED-second", "LEAKED-third"}, {"--api-key", "LEAKED=value=="},
		{"env", "HF_TOKEN_READ=LEAKED-value", "OPENAI_KEY_2=LEAKED-other", "KEY2=LEAKED-third", "MYSQL_PWD=LEAKED-fourth"},
		{"-e", "OTEL_EXPORTER_OTLP_HEADERS=a=b,api-key=LEAKED-value"}, {"--dsn", "Server=db;Password=LEAKED-value;Port=1"},
		{"--config", "{n: 1, api_key: LEAKED-value}"}, {"--config", "hub:\n  token: LEAKED-value\n"}, {`{"password": "one \"LEAKED\" word"}`},
		{`{"credentials": {"id": "LEAKED-value"}}`}, {"-H", "Authorization: Negotiate LEAKED-value"},
		{"OTEL_EXPORTER_OTLP_TRACES_HEADERS=x-team=LEAKED-value"}, {"https://hooks.slack.com/services/T0/B0/LEAKED-value"},
	} {
		var set secrets.Set
		set.AddArgs(args)
		for where, text := range map[string]string{"record": strings.Join(set.HideArgs(args), " "), "log": set.Hide(strings.Join(args, " "))} {
			if strings.Contains(text, "LEAKED") {
				t.Errorf("the %s has %s", where, text)
			}
		}
	}
}

func TestOrdinaryWordsAreNoSecrets(t *testing.T) {
	for _, args := range [][]string{
		{"-p", "The ring bearer walked on"}, {"-p", "Bearer bonds were once common"}, {"--prompt", "Password: swordfish"},
		{`--prompt=Explain {"api_key": "example-value"} and --token abcdefgh`}, {"--prompt", "token=something"},
		{"--api-key-file", "keys/private.txt"}, {"--max-tokens", "12345678"}, {"--key-cache-dtype", "float8_e4m3fn"},
		{"ssh://gitlab-runner@example.com/x"}, {"https://example.com/m.gguf?download=true"}, {"env", "PWD=/home/me", "TOKEN_LIMIT=100000000"},
		{"--config", `{"eos_token": "<|endoftext|>", "mode": "piecewise"}`}, {"--config", "{max_tokens: 12345678, mode: piecewise}"},
	} {
		var set secrets.Set
		set.AddArgs(args)
		if got := set.HideArgs(args); !slices.Equal(got, args) {
			t.Errorf("%q became %q", args, got)
		}
	}
	args := []string{"--api-key", "abcdefghij", "models/a-model.gguf"}
	if got := new(secrets.Set).HideArgs(args); got[2] != args[2] {
		t.Errorf("the model after a key became %q", got[2])
	}
}

func FuzzHideArgs(f *testing.F) {
	f.Add("--api-key", `https://a:b@c/?token=x {"key": "y"}`)
	f.Fuzz(func(t *testing.T, first, second string) {
		var set secrets.Set
		args := []string{first, second, "--password", "known-to-be-secret"}
		set.AddArgs(args)
		if got := set.HideArgs(args); len(got) != len(args) || got[3] != secrets.Hidden {
			t.Errorf("%q became %q", args, got)
		}
	})
}
