package broker

import "testing"

func TestOnlyARecentServerIsTrusted(t *testing.T) {
	for version, trusted := range map[string]bool{
		"2.15.0": true, "2.15.3-RC.1": true, "2.100.0": true, "3.0.0": true,
		"2.14.9": false, "2.2.0": false, "1.40.0": false, "": false, "dev": false,
	} {
		if err := checkVersion(version); (err == nil) != trusted {
			t.Errorf("version %q gave %v", version, err)
		}
	}
}
