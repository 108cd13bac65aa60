package api

// TokenRole says what a token may do.
type TokenRole string

// The roles of tokens.
const (
	TokenAdmin  TokenRole = "admin"
	TokenHost   TokenRole = "host" // ends sessions
	TokenPlugin TokenRole = "plugin"

	TokenMetrics TokenRole = "metrics" // reads /metrics
)

// TokenRequest is the body of POST /v1/tokens.
type TokenRequest struct {
	Role   TokenRole `json:"role" enum:"admin,host,plugin,metrics"`
	Plugin string    `json:"plugin,omitzero" doc:"With the plugin role."`
	Name   string    `json:"name,omitzero" doc:"A note on who holds it."`
}

// Token describes a token.
type Token struct {
	ID string `json:"id"`
	TokenRequest
	CreatedAt int64  `json:"createdAt"`
	Token     string `json:"token,omitzero" doc:"Shown once, when it is made."`
}

// TokenList answers GET /v1/tokens.
type TokenList struct {
	Tokens []Token `json:"tokens"`
}

// Self answers GET /v1/self with who the caller is.
type Self struct {
	Role      TokenRole        `json:"role"`
	Plugin    string           `json:"plugin,omitzero"`
	Consumers []ConsumerStatus `json:"consumers" doc:"The plugin's own."`
}
