package agent

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/footprint"
	"github.com/postlude-dev/postlude/lanes"
	"github.com/postlude-dev/postlude/sdk"
	"github.com/postlude-dev/postlude/sdk/command"
)

// trialName is the plugin, and by default the effect kind, of a made-up claim.
const trialName = "try"

// Try runs the command once on a session, as Run would for its first claim, but
// with no gateway. It returns the writes that would commit, or why the claim
// would not be processed. The header is read after the entries.
func Try(ctx context.Context, header *api.SessionHeader, entries iter.Seq2[api.Entry, error], opts Options) (_ []api.Write, err error) {
	if err := opts.prepare(); err != nil {
		return nil, err
	}
	folder, remove, err := command.TempDir("postlude-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, remove()) }()
	stateDir, err := makeStateDir(cmp.Or(opts.StateDir, filepath.Join(folder, "state")), "")
	if err != nil {
		return nil, err
	}
	last, err := writeView(ctx, filepath.Join(folder, transcriptFile), entries, opts.View)
	if err != nil {
		return nil, err
	}

	a := &agent{Options: opts, env: environment("", opts), trail: footprint.NewRecorder(opts.Dir)}
	defer a.trail.Close()
	ctx, cancel := context.WithTimeoutCause(ctx, opts.Timeout, sdk.ErrRunLimit)
	defer cancel()
	ran, err := a.runCommand(ctx, trialClaim(header, last, opts), folder, stateDir, opts.Stdout)
	if err != nil {
		return nil, err
	}
	writes, result := verdict(ran, filepath.Join(folder, resultFile), context.Cause(ctx))
	if ran.Killed {
		result = context.Cause(ctx)
	}
	return writes, result
}

func trialClaim(h *api.SessionHeader, lastSeq int, opts Options) api.Claim {
	kind := cmp.Or(opts.EffectKind, trialName)
	return api.Claim{
		ClaimID: rand.Text(), WorkID: rand.Text(), SchemaVersion: api.ClaimSchemaVersion, AttemptCount: 1,
		ConsumerID: lanes.ConsumerID(trialName, kind, opts.SubCursor), EffectKind: kind, SubCursor: opts.SubCursor,
		SessionID: h.SessionID, SessionKey: h.SessionKey, ParentID: h.ParentID, Outcome: h.Outcome,
		LaneID:  *cmp.Or(h.LaneID, new(lanes.FromKey(h.SessionKey))),
		AgentID: cmp.Or(h.AgentID, lanes.AgentOf(h.SessionKey)), SessionKind: cmp.Or(h.Kind, lanes.KindOf(h.SessionKey)),
		Revision: 1, FromSeq: 1, ToSeq: lastSeq,
		LeaseMs: opts.Timeout.Milliseconds(), LeaseExpiresAt: time.Now().Add(opts.Timeout).UnixMilli(),
	}
}

// writeView saves the entries that a view shows, and returns the seq of the last of all.
func writeView(ctx context.Context, path string, entries iter.Seq2[api.Entry, error], view api.View) (last int, err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	out := bufio.NewWriter(file)
	defer func() { err = errors.Join(err, out.Flush(), file.Close()) }()
	for entry, err := range entries {
		if last = entry.Seq; cmp.Or(err, ctx.Err()) != nil {
			return 0, cmp.Or(err, ctx.Err())
		} else if !view.Shows(&entry) {
			continue
		}
		if err := errors.Join(json.MarshalWrite(out, &entry, api.Lenient), out.WriteByte('\n')); err != nil {
			return 0, err
		}
	}
	return last, nil
}
