//go:build linux || darwin

package integration

import (
	"bytes"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"
)

// identity is the key of an operator, an account or a user of NATS.
type identity struct {
	t      *testing.T
	key    nkeys.KeyPair
	public string
}

func newIdentity(t *testing.T, create func() (nkeys.KeyPair, error)) identity {
	key, err := create()
	check(t, err)
	public, err := key.PublicKey()
	check(t, err)
	return identity{t, key, public}
}

func (i identity) seed() []byte {
	seed, err := i.key.Seed()
	check(i.t, err)
	return seed
}

func (i identity) sign(claims jwt.Claims) string {
	token, err := claims.Encode(i.key)
	check(i.t, err)
	return token
}

// newUser returns the text of a credentials file for a user of this account.
func (i identity) newUser() []byte {
	user := newIdentity(i.t, nkeys.CreateUser)
	creds, err := jwt.FormatUserConfig(i.sign(jwt.NewUserClaims(user.public)), user.seed())
	check(i.t, err)
	return creds
}

// startOperatedNATS starts a server in operator mode, and returns its one account that may use JetStream.
func startOperatedNATS(t *testing.T, limits jwt.JetStreamLimits) (*natsServer, identity) {
	operator, system, account := newIdentity(t, nkeys.CreateOperator), newIdentity(t, nkeys.CreateAccount), newIdentity(t, nkeys.CreateAccount)
	claims := jwt.NewAccountClaims(account.public)
	claims.Limits.JetStreamLimits = limits
	settings := fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload {%[2]s: %q, %s: %q}",
		operator.sign(jwt.NewOperatorClaims(operator.public)),
		system.public, operator.sign(jwt.NewAccountClaims(system.public)), account.public, operator.sign(claims))
	return planNATS(t).start(syncAlways, settings), account
}

func TestANATSInOperatorModeTakesCredentials(t *testing.T) {
	t.Parallel()
	n, account := startOperatedNATS(t, jwt.JetStreamLimits{DiskStorage: 1 << 30, Streams: 6, Consumer: 1})
	servers := []*natsServer{n}
	gatewaysOn(t, 1, servers).nodes[0].refuseToStart("Authorization Violation")
	for file, words := range map[string]string{
		tempFile(t, newIdentity(t, nkeys.CreateAccount).newUser()): "Authorization Violation",
		tempFile(t, []byte("not credentials")):                     "no nkey seed",
		filepath.Join(t.TempDir(), "missing"):                      "no such file",
	} {
		gatewaysOn(t, 1, servers, "--creds", file).nodes[0].refuseToStart(words)
	}

	c := gatewaysOn(t, 2, servers)
	byFlag, byVariable := c.nodes[0], c.nodes[1]
	byFlag.flags = append(byFlag.flags, "--creds", tempFile(t, account.newUser()))
	byVariable.env = append(byVariable.env, "NATS_CREDS="+tempFile(t, bytes.ReplaceAll(account.newUser(), []byte("\n"), []byte("\r\n"))))
	c.start().end("purged", "text")
	_, err := c.admin.PurgeSession(t.Context(), "purged") // which makes and deletes streams
	check(t, err)
	s := stock(c.follower().gateway)
	c.writer().terminate()
	s.verify(c.gateway, true)
}
