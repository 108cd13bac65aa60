package ledger

import (
	"bytes"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/config"
	"github.com/postlude-dev/postlude/store"
)

// PatchConfig applies a JSON merge patch to the runtime configuration.
// Settings for a plugin that is not installed are checked when it is.
func (l *Ledger) PatchConfig(patch []byte) (api.Config, error) {
	before := l.Catalog()
	authored, err := config.PatchRuntime(l.tx.Get(store.Table(tableConfig)), patch)
	if err != nil {
		return api.Config{}, err
	}
	l.tx.Set(store.Table(tableConfig), authored)
	l.catalogChanged()

	runtime := l.Catalog().Runtime
	for id, settings := range runtime.Plugins {
		if before.plugins[id] == nil || settings.Config == nil || bytes.Equal(settings.Config, before.Runtime.Plugins[id].Config) {
			continue
		}
		manifest, err := config.ParseManifest(l.tx.Get(manifestKey(id)))
		if err == nil {
			err = manifest.CheckConfig(settings.Config)
		}
		if err != nil {
			return api.Config{}, err
		}
	}
	return runtime.Describe(), nil
}

// UpdateConsumer pauses or resumes a consumer, or overrides its limits.
func (l *Ledger) UpdateConsumer(id string, patch api.ConsumerPatch) (api.ConsumerStatus, error) {
	current, err := l.Catalog().Consumer(id)
	if err != nil {
		return api.ConsumerStatus{}, err
	}
	consumer := *current
	assign(&consumer.Paused, patch.Paused)
	assign(&consumer.Override.MaxConcurrent, patch.MaxConcurrent)
	assign(&consumer.Override.MaxPerPeriod, patch.MaxPerPeriod)
	assign(&consumer.Override.PeriodMs, patch.PeriodMs)
	assign(&consumer.Override.LeaseMs, patch.LeaseMs)
	assign(&consumer.Override.MaxAttempts, patch.MaxAttempts)
	l.saveConsumer(consumer)
	l.catalogChanged()
	if patch.Paused != nil && !*patch.Paused {
		l.changeTally(consumer.Num, func(t *tally) { t.CooldownUntil = 0 })
	}

	status, err := l.ConsumerStatus(id)
	if err != nil {
		return status, err
	}
	return status, status.Limits.Validate()
}
