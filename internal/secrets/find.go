package secrets

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	// TOKEN counts only as a name's last word: MAX_TOKENS and EOS_TOKEN_ID are an engine's settings. -hft is llama.cpp's --hf-token.
	secretName = regexp.MustCompile(`(?i)SECRET|PASSW|PASSPHRASE|CREDENTIAL|(API|ACCESS|PRIVATE)[_-]?KEY|AUTHORIZATION|COOKIE|WEBHOOK|` +
		`TOKEN$|(^|[_.-])(KEY|PASS|PAT|AUTH|SIGNATURE|SIG|JWT|BEARER)$|[_-]PWD$|^-hft$`)
	// A name such as HF_TOKEN_READ or OPENAI_KEY_2 may be a secret's, which its value decides.
	likelyName = regexp.MustCompile(`(?i)(^|[_.-])(TOKEN|KEYS?|PAT|PWD)([_-]\w|\d)|[_-]KEYS$`)
	notSecret  = regexp.MustCompile(`(?i)(PER|FIRST|LAST|BOS|EOS|PAD|STOP)[_-]TOKEN$|[_-](FILE|PATH|DIR|VARIABLE)$`)
	setting    = regexp.MustCompile(`(?i)[_-](IDS?|D?TYPE|MODE|FORMAT|NAME|URL|BACKEND|CACHE|VALUE)($|[_-])`)
	// prose is the name of a flag or a variable whose value is the user's own words.
	prose = regexp.MustCompile(`(?i)(^|[_-])PROMPT$`)
)

// IsName reports whether a variable or flag of this name is likely to hold a secret.
func IsName(name string) bool { return secretName.MatchString(name) && !notSecret.MatchString(name) }

// isSecret reports whether a name gives its value away.
func isSecret(name, value string) bool {
	return IsName(name) || likelyName.MatchString(name) && !notSecret.MatchString(name) && !setting.MatchString(name) && isOpaque(value)
}

// isOpaque reports whether a word could be a key, being neither short nor a number, a path or a placeholder.
func isOpaque(word string) bool {
	_, err := strconv.ParseFloat(word, 64)
	return len(word) >= 8 && err != nil && !strings.ContainsAny(word, " \t\n{") && !strings.ContainsAny(word[:1], "/.~-")
}

// wellKnown are the prefixes by which services mark their tokens, and a JSON web token's.
var wellKnown = regexp.MustCompile(`\b((?:hf_|gh[pousr]_|github_pat_|glpat-|sk-|xox[abp]-|nvapi-)[\w-]{20,}|AKIA[0-9A-Z]{16}\b|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+)`)

// unnamed have a secret as their group.
var unnamed = []*regexp.Regexp{
	regexp.MustCompile(`://[^/\s:@]*:([^/\s@]+)@`),
	regexp.MustCompile(`(?i)https?://([^/\s:@]+):?@`), // a token in place of a user
	// The word "bearer" alone says nothing.
	regexp.MustCompile(`(?i)(?:^|["'=]|: *)bearer +([^\s"']{8,})(?:$|["',])`),
	regexp.MustCompile(`(?i)\bbearer +([\w.~+/-]{20,}=*)`),
	regexp.MustCompile(`(?i)(?:^|["'])(?:set-)?cookie: *([^"'\n]+)`),
	regexp.MustCompile(`(?i)authorization: *[\w-]+ +([\w.~+/-]{8,}=*)(?:$|["'\n])`), // in any scheme
	regexp.MustCompile(`//(?:hooks\.slack\.com/\w+|discord\.com/api/webhooks)/([\w/-]+)`),
}

// named have a name and its value as their groups.
var named = []*regexp.Regexp{
	// A header, by itself or in a shell's quotes.
	regexp.MustCompile(`(?m)(?:^|["'=]|^-H)([\w-]+): *(?:(?i:basic|bearer|token|digest|apikey|key) +)?([^\s"']+) *(?:$|["'])`),
	// JSON, which may itself be in a shell's quotes, or a Python dictionary.
	regexp.MustCompile(`["']([\w.-]+)\\?["']\s*:\s*\[?\s*\\?["'](?:(?i:basic|bearer|token) +)?([^"'\\]+)`),
	// JSON whose value has quotes of its own, or is an object.
	regexp.MustCompile(`"([\w.-]+)"\s*:\s*"((?:[^"\\]*\\.)+[^"\\]*)"`),
	regexp.MustCompile(`"([\w.-]+)"\s*:\s*\{([^{}]+)\}`),
	// YAML in braces, or indented.
	regexp.MustCompile(`(?:[{,\n] *)([\w.-]+): +["']?([^\s"',{}]+)`),
	// A part of a URL's query, or of a list of settings.
	regexp.MustCompile(`(?:^|[?&#,;\s"'])([\w.-]+)=(?:(?i:basic|bearer|token)(?: |%20))?([^?&#,;\s"']+)`),
}

// A collector's headers are there to let its client in, whatever they are called.
var (
	otlpHeaders = regexp.MustCompile(`^OTEL_EXPORTER_OTLP_\w*HEADERS$`)
	listedValue = regexp.MustCompile(`=([^,$]{8,})`)
)

// find returns where text has secrets, as pairs of offsets. name is the flag or variable that it is the value of.
func find(name, text string) (spans [][]int) {
	spans = wellKnown.FindAllStringIndex(text, -1)
	if prose.MatchString(name) {
		return spans
	}
	if user, password, _ := strings.Cut(text, ":"); (name == "-u" || name == "--user") && isOpaque(password) {
		spans = append(spans, []int{len(user) + 1, len(text)})
	}
	if otlpHeaders.MatchString(name) {
		for _, at := range listedValue.FindAllStringSubmatchIndex(text, -1) {
			spans = append(spans, at[2:4])
		}
	}
	for _, pattern := range unnamed {
		for _, at := range pattern.FindAllStringSubmatchIndex(text, -1) {
			spans = append(spans, at[2:4])
		}
	}
	for _, pattern := range named {
		for _, at := range pattern.FindAllStringSubmatchIndex(text, -1) {
			if value := text[at[4]:at[5]]; isSecret(text[at[2]:at[3]], value) && !strings.HasPrefix(value, "$") {
				spans = append(spans, at[4:6])
			}
		}
	}
	return spans
}

// An argument is one of a command line, as a name and its value.
type argument struct {
	name   string // the flag that it belongs to, or what stands before its own equals sign
	prefix string // the part of it that is not the value
	value  string
}

var joined = regexp.MustCompile(`^([\w.-]+)=`)

func argumentsOf(args []string) []argument {
	all := make([]argument, len(args))
	flag := ""
	for i, arg := range args {
		isFlag := strings.HasPrefix(arg, "-")
		all[i] = argument{value: arg}
		if !isFlag || prose.MatchString(flag) {
			all[i].name = flag
		}
		if own := joined.FindStringSubmatch(arg); own != nil && !isSecret(all[i].name, arg) && !prose.MatchString(all[i].name) {
			all[i] = argument{own[1], own[0], arg[len(own[0]):]}
		}
		// Some servers take several keys after one flag.
		takesSeveral := IsName(flag) && strings.Contains(strings.ToLower(flag), "key")
		switch {
		case isFlag && !strings.Contains(arg, "="):
			flag = arg
		case isFlag || !takesSeveral || i+1 == len(args) || !isOpaque(args[i+1]) || strings.ContainsAny(args[i+1], "/."):
			flag = ""
		}
	}
	return all
}
