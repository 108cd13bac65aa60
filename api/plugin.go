package api

import "github.com/go-json-experiment/json/jsontext"

// InstallOptions is the query of PUT /v1/plugins/{id}.
type InstallOptions struct {
	Force       bool  `json:"force,omitzero" doc:"Release the open claims of consumers that the manifest drops."`
	StateAccess *bool `json:"stateAccess,omitzero" doc:"Default: true for a new plugin, else unchanged."`
}

// Installed answers PUT /v1/plugins/{id}.
type Installed struct {
	ID        string   `json:"id"`
	Consumers []string `json:"consumers"`
}

// Plugin is an installed plugin.
type Plugin struct {
	ID          string         `json:"id"`
	Name        string         `json:"name,omitzero"`
	Version     string         `json:"version,omitzero"`
	Enabled     bool           `json:"enabled"`
	StateAccess bool           `json:"stateAccess"`
	InstalledAt int64          `json:"installedAt"`
	UpdatedAt   int64          `json:"updatedAt"`
	Consumers   []string       `json:"consumers"`
	Storage     StorageUse     `json:"storage"`
	Manifest    jsontext.Value `json:"manifest,omitzero" doc:"Left out of listings."`
}

// StorageUse is how much state a plugin keeps.
type StorageUse struct {
	KeyedRows  int64 `json:"keyedRows"`
	KeyedBytes int64 `json:"keyedBytes"`
	Blobs      int64 `json:"blobs"`
	BlobBytes  int64 `json:"blobBytes"`
	QueueRows  int64 `json:"queueRows"`
	QueueBytes int64 `json:"queueBytes"`
}

// PluginList answers GET /v1/plugins.
type PluginList struct {
	Plugins []Plugin `json:"plugins"`
}

// PluginPatch is the body of PATCH /v1/plugins/{id}.
type PluginPatch struct {
	Enabled     *bool `json:"enabled,omitzero"`
	StateAccess *bool `json:"stateAccess,omitzero"`
}

// RemoveOptions is the query of DELETE /v1/plugins/{id}.
type RemoveOptions struct {
	Force bool `json:"force,omitzero" doc:"Release its open claims and delete its state."`
}

// Removed answers DELETE /v1/plugins/{id} with what went.
type Removed struct {
	ID         string     `json:"id"`
	OpenClaims int64      `json:"openClaims"`
	Storage    StorageUse `json:"storage"`
}

// Config answers GET and PATCH /v1/config.
type Config struct {
	Config jsontext.Value `json:"config" doc:"With the defaults filled in."`
	Hash   string         `json:"hash"`
}
