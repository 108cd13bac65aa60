package config

import "testing"

func TestClusterAddresses(t *testing.T) {
	for third, valid := range map[string]bool{
		"127.0.0.1:65535": true, "127.0.0.1:65536": false, "127.0.0.1:0": false, "127.0.0.1:http": false, "127.0.0.1": false,
	} {
		cluster := Cluster{Name: "a", Listen: "127.0.0.1:1", Peers: []string{"127.0.0.1:2", third}, Secret: "s"}
		if err := cluster.Validate(); (err == nil) != valid {
			t.Errorf("the peer %s gave %v", third, err)
		}
	}
}
