package secrets

import (
	"slices"
	"strings"
)

// A finder locates the secret, given where its lead begins and ends. It gives
// an empty range if there is none. Its work is bounded by a constant, or by a
// word that no other attempt reads, so masking is linear.
type finder func(text string, lead, after int) (start, end int)

type shape struct {
	kind, lead string
	find       finder
}

// shapes are tried in order.
var shapes = slices.Concat(
	kind("anthropic-key", token(urlSafe, 20, 250), "sk-ant-"),
	kind("openai-key", token(urlSafe, 20, 250), "sk-proj-", "sk-svcacct-", "sk-admin-"),
	kind("openrouter-key", token(alphanumeric, 32, 128), "sk-or-v1-"),
	kind("api-key", token(alphanumeric, 32, 128), "sk-"),
	kind("xai-key", token(alphanumeric, 60, 128), "xai-"),
	kind("groq-key", token(alphanumeric, 40, 64), "gsk_"),
	kind("huggingface-token", token(alphanumeric, 34, 40), "hf_"),
	kind("github-token", token(alphanumeric, 36, 255), "ghp_", "gho_", "ghu_", "ghs_", "ghr_"),
	kind("github-token", token(urlSafe, 50, 255), "github_pat_"),
	kind("gitlab-token", token(urlSafe, 20, 255), "glpat-"),
	kind("npm-token", token(alphanumeric, 36, 36), "npm_"),
	kind("pypi-token", token(urlSafe, 50, 1000), "pypi-AgE"),
	kind("aws-key-id", token(capitals, 16, 16), "AKIA", "ASIA"),
	kind("aws-secret", awsSecret, "secret_access_key", "SECRET_ACCESS_KEY", "SecretAccessKey", "secretAccessKey"),
	kind("google-key", token(urlSafe, 35, 35), "AIza"),
	kind("google-token", token(urlSafe, 24, 2000), "GOCSPX-", "ya29."),
	kind("slack-token", token(urlSafe, 20, 255), "xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-1-"),
	kind("slack-webhook", token(base64, 40, 80), "hooks.slack.com/services/"),
	kind("stripe-key", token(alphanumeric, 20, 250), "sk_live_", "rk_live_", "sk_test_", "whsec_"),
	kind("sendgrid-key", token(dotted, 66, 66), "SG."),
	kind("telegram-token", telegramToken, ":AA"),
	kind("postlude-token", token(capitals, 26, 26), "postlude_"),
	kind("jwt", webToken, "eyJ"),
	kind("private-key", privateKey, "PRIVATE KEY-----", "PRIVATE KEY BLOCK-----"),
	kind("bearer-token", bearerToken, "Bearer "),
	kind("password", urlPassword, "://"),
)

func kind(name string, find finder, leads ...string) (all []shape) {
	for _, lead := range leads {
		all = append(all, shape{name, lead, find})
	}
	return all
}

// token finds a word of its own that goes on, after its lead, for so many characters.
func token(of *alphabet, shortest, longest int) finder {
	return func(text string, lead, after int) (int, int) {
		if !beginsWord(text, lead) {
			return 0, 0
		}
		end := of.skip(text, after, longest+1)
		if length := end - after; length < shortest || length > longest || alphanumeric.skip(text, end, 1) > end {
			return 0, 0
		}
		return lead, end
	}
}

// beginsWord lets a word follow an escape such as \n, or the minus of a diff.
func beginsWord(text string, at int) bool {
	if at > 0 && text[at-1] == '-' {
		at--
	}
	return at == 0 || !urlSafe[text[at-1]] && text[at-1] != '\\' || at > 1 && text[at-2] == '\\'
}

func awsSecret(text string, _, after int) (int, int) {
	const length = 40
	start := assignment.skip(text, after, 12)
	if end := base64.skip(text, start, length+1); start > after && end-start == length && text[start-1] != '\\' {
		return start, end
	}
	return 0, 0
}

// telegramToken leaves the bot's number, which is public.
func telegramToken(text string, lead, after int) (int, int) {
	const number = 8
	if end := urlSafe.skip(text, after, 34); end-after == 33 && lead >= number && digits.skip(text, lead-number, number) == lead {
		return lead + 1, end
	}
	return 0, 0
}

func webToken(text string, lead, _ int) (int, int) {
	if !beginsWord(text, lead) {
		return 0, 0
	}
	header := urlSafe.skip(text, lead, len(text))
	if !strings.HasPrefix(text[header:], ".eyJ") {
		return 0, 0
	}
	claims := urlSafe.skip(text, header+1, len(text))
	if end := urlSafe.skip(text, claims+1, len(text)); strings.HasPrefix(text[claims:], ".") && end-claims > 16 {
		return lead, end
	}
	return 0, 0
}

// bearerToken leaves prose and placeholders, which have no digit.
func bearerToken(text string, _, after int) (int, int) {
	end := bearer.skip(text, after, len(text))
	if value := strings.TrimRight(text[after:end], "."); len(value) >= 24 && strings.ContainsAny(value, "0123456789") {
		return after, after + len(value)
	}
	return 0, 0
}

var placeholders = []string{"password", "passwd", "pass", "pwd", "secret", "token", "changeme"}

// urlPassword finds the password of scheme://user:password@host.
func urlPassword(text string, _, after int) (int, int) {
	colon := userInfo.skip(text, after, 128)
	if !strings.HasPrefix(text[colon:], ":") {
		return 0, 0
	}
	end := userInfo.skip(text, colon+1, 256)
	password := strings.ToLower(text[colon+1 : end])
	if !strings.HasPrefix(text[end:], "@") || len(password) < 4 || strings.Contains("$%*", password[:1]) || slices.Contains(placeholders, password) {
		return 0, 0
	}
	return colon + 1, end
}

// privateKey finds the body of a PEM block: from its first full line to its
// END, or to its last full line if it was cut off. Tools put numbers, quotes or
// escapes between the lines.
func privateKey(text string, lead, after int) (start, end int) {
	const fullLine, longestGap = 48, 128
	if !strings.Contains(text[max(lead-len("BEGIN ENCRYPTED "), 0):lead], "BEGIN ") {
		return 0, 0
	}
	tail := 0 // where the short words after the last full line end
	for at := after; at < len(text) && at-max(end, after) < longestGap && text[at] != '"'; {
		word := base64.skip(text, at, len(text))
		switch {
		case strings.HasPrefix(text[at:], "-----END") && end > 0:
			return start, tail
		case strings.HasPrefix(text[at:], "-----"):
			return start, end
		case strings.HasPrefix(text[at:], `\u`):
			at += len(`\u0000`)
		case text[at] == '\\':
			at += len(`\n`)
		case word == at:
			at++
		case word-at < fullLine:
			at, tail = word, word
		case end == 0:
			start = at
			fallthrough
		default:
			at, tail, end = word, word, word
		}
	}
	return start, end
}
