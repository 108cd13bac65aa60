// Package metrics shows a status, and the writer's commits, to Prometheus.
// Labels name consumers and nodes, never lanes or sessions.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/postlude-dev/postlude/api"
)

// Commits measures the groups that a writer commits.
type Commits struct{ seconds, updates prometheus.Histogram }

// NewCommits starts from none.
func NewCommits() *Commits {
	return &Commits{
		seconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "postlude_commit_duration_seconds", Help: "Time for a group of updates to be confirmed on disk and applied.",
			Buckets: []float64{.00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10},
		}),
		updates: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "postlude_commit_group_size", Help: "Updates that shared one commit.",
			Buckets: prometheus.ExponentialBuckets(1, 2, 13),
		}),
	}
}

// Observe notes one group.
func (c *Commits) Observe(updates int, took time.Duration) {
	c.seconds.Observe(took.Seconds())
	c.updates.Observe(float64(updates))
}

// Handler answers one scrape.
func Handler(status api.Status, commits *Commits) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(commits.seconds, commits.updates, prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		series{out: out}.ofStatus(status, time.Now().UnixMilli())
	}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// series emits metrics that share labels.
type series struct {
	out           chan<- prometheus.Metric
	names, values []string
}

func (s series) with(name, value string) series {
	return series{s.out, append([]string{name}, s.names...), append([]string{value}, s.values...)}
}

func (s series) emit(kind prometheus.ValueType, name, help string, value float64) {
	s.out <- prometheus.MustNewConstMetric(prometheus.NewDesc("postlude_"+name, help, s.names, nil), kind, value, s.values...)
}

func (s series) counter(name, help string, value int64) {
	s.emit(prometheus.CounterValue, name, help, float64(value))
}

func (s series) gauge(name, help string, value int64) {
	s.emit(prometheus.GaugeValue, name, help, float64(value))
}

func (s series) seconds(name, help string, ms int64) {
	s.emit(prometheus.GaugeValue, name, help, float64(max(ms, 0))/1000)
}

func (s series) flag(name, help string, set bool) {
	var value int64
	if set {
		value = 1
	}
	s.gauge(name, help, value)
}
