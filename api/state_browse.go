package api

// MaxPreviewBytes is how much of a value an admin's listing shows.
const MaxPreviewBytes = 4096

// StoreName names one of a plugin's stores.
type StoreName struct {
	Kind     StateKind `json:"kind" enum:"keyed,blob,queue"`
	Name     string    `json:"name" doc:"A namespace, or a queue's account."`
	Retained bool      `json:"retained,omitzero"`
}

// StoreSummary is a store and its size, expired rows included.
type StoreSummary struct {
	StoreName
	Rows  int64 `json:"rows"`
	Bytes int64 `json:"bytes"`
}

// StoreList answers GET /v1/plugins/{id}/stores.
type StoreList struct {
	Stores []StoreSummary `json:"stores"`
	Next   string         `json:"next,omitzero" doc:"Present if there are more."`
}

// StoredQuery is the query of GET /v1/plugins/{id}/rows.
type StoredQuery struct {
	StoreName
	Prefix string `json:"prefix,omitzero" doc:"Only keys that start with this."`
	Page
}

// StoredRow is an entry, a blob or an ingress event.
type StoredRow struct {
	Key       string `json:"key"`
	Preview   string `json:"preview" doc:"The JSON of its value, metadata or payload."`
	Cut       bool   `json:"cut,omitzero" doc:"The preview is only the start."`
	Bytes     int64  `json:"bytes"`
	Status    string `json:"status,omitzero" doc:"Of an event."`
	WrittenAt int64  `json:"writtenAt"`
	ExpiresAt int64  `json:"expiresAt,omitzero"`
}

// StoredRows answers GET /v1/plugins/{id}/rows, in key order.
type StoredRows struct {
	Rows []StoredRow `json:"rows"`
	Next string      `json:"next,omitzero" doc:"Present if there are more."`
}
