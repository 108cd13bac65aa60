package config

const (
	maxBackoffMs = 10 * 60 * 1000
	maxDoublings = 20 // takes even 1 ms past the cap
	jitterShare  = 0.2
)

// Backoff is the wait in milliseconds after so many failures: baseMs after the
// first, doubling with each further one, and never over ten minutes. A jitter
// in [0, 1) lengthens it by up to a fifth.
func Backoff(baseMs int64, failures int, jitter float64) int64 {
	doublings := min(max(failures, 1)-1, maxDoublings)
	wait := min(max(baseMs, 0), maxBackoffMs) << doublings
	return min(wait+int64(float64(wait)*jitterShare*jitter), maxBackoffMs)
}
