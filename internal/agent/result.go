package agent

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/postlude-dev/postlude/api"
)

// readResult returns the zero Ack if the file is missing or blank.
func readResult(path string, exitCode int) (ack api.Ack, err error) {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return ack, nil
	case err != nil:
		return ack, err
	case !info.Mode().IsRegular():
		return ack, errors.New("it is not a regular file")
	case info.Size() > api.MaxBodyBytes:
		return ack, fmt.Errorf("it has %d bytes: write at most %d", info.Size(), api.MaxBodyBytes)
	}
	body, err := os.ReadFile(path)
	if err != nil {
		return ack, err
	}
	body, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), body)
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return ack, err
	}
	// A misspelt "writes" must not pass as an ack without any.
	if err := json.Unmarshal(body, &ack, api.Lenient, json.RejectUnknownMembers(true), json.MatchCaseInsensitiveNames(true)); err != nil {
		return ack, err
	}
	ack.Kind = api.AckKind(strings.ToLower(string(ack.Kind)))
	return ack, checkResult(ack, exitCode)
}

func checkResult(ack api.Ack, exitCode int) error {
	switch ack.Kind {
	case "":
		if exitCode == 0 && (ack.Error != "" || ack.Retryable != nil || ack.RetryAfterMs != 0 || ack.Cooldown) {
			return errors.New("exit code 0 would mean processed: add the kind failed or deferred")
		}
	case api.AckProcessed:
	case api.AckFailed, api.AckDeferred:
		if len(ack.Writes) > 0 {
			return fmt.Errorf("writes commit only with the kind processed, not %s", ack.Kind)
		}
	default:
		return fmt.Errorf("kind %.40q is unknown: use processed, failed or deferred", ack.Kind)
	}
	return api.CheckAmount("retryAfterMs", ack.RetryAfterMs)
}
