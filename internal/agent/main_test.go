package agent_test

import (
	"testing"

	"github.com/postlude-dev/postlude/internal/hosttest"
)

func TestMain(m *testing.M) { hosttest.Main(m) }
