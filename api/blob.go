package api

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"
)

// Limits on blobs. Expired ones count until their plugin deletes them.
const (
	MaxBlobBytes         = 100 << 20
	MaxPluginBlobBytes   = 512 << 20
	MaxPluginBlobs       = 50_000
	MaxBlobMetadataBytes = 64 << 10
)

// BlobStream is the content type of one line of JSON followed by a blob's bytes.
const BlobStream = "application/octet-stream"

// BlobOptions names a blob store and gives its limits.
type BlobOptions struct {
	Namespace            string `json:"namespace"`
	MaxEntries           int64  `json:"maxEntries"`
	MaxBytesPerEntry     int64  `json:"maxBytesPerEntry"`
	MaxBytesPerNamespace int64  `json:"maxBytesPerNamespace"`
	OverflowPolicy       string `json:"overflowPolicy,omitzero" enum:"evict-oldest,reject-new"`
	DefaultTTLMs         *int64 `json:"defaultTtlMs,omitzero"`
}

// Clean checks the options and returns them with the defaults filled in.
func (o BlobOptions) Clean() (BlobOptions, error) {
	var badNamespace, badPolicy error
	o.Namespace, badNamespace = CleanNamespace(o.Namespace)
	o.OverflowPolicy, badPolicy = cleanPolicy(o.OverflowPolicy)
	return o, KindBlob.Refusal("open", cmp.Or(badNamespace, badPolicy,
		CheckRange("maxEntries", &o.MaxEntries, MaxPluginBlobs),
		CheckRange("maxBytesPerNamespace", &o.MaxBytesPerNamespace, MaxPluginBlobBytes),
		CheckRange("maxBytesPerEntry", &o.MaxBytesPerEntry, min(MaxBlobBytes, o.MaxBytesPerNamespace)),
		CheckRange("defaultTtlMs", o.DefaultTTLMs, MaxSafeInteger)))
}

// BlobCall is the body of POST /v1/state/blob/{method}. For register and
// registerIfAbsent it is the first line of a BlobStream.
type BlobCall struct {
	Store    BlobOptions    `json:"store"`
	ClaimID  string         `json:"claimId,omitzero" doc:"Refuse the call unless this lease is still held."`
	Key      string         `json:"key,omitzero"`
	Metadata jsontext.Value `json:"metadata,omitzero"`
	TTLMs    *int64         `json:"ttlMs,omitzero"`
	Page     *Page          `json:"page,omitzero" doc:"With entries."`
}

// BlobInfo describes a blob.
type BlobInfo[M any] struct {
	Key       string `json:"key"`
	Metadata  M      `json:"metadata"`
	SizeBytes int64  `json:"sizeBytes"`
	CreatedAt int64  `json:"createdAt" doc:"When it was last written."`
	ExpiresAt int64  `json:"expiresAt,omitzero"`
}
