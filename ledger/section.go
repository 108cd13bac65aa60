package ledger

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/config"
	"github.com/postlude-dev/postlude/store"
)

// Section returns a plugin's own settings. Their hash ignores the order of members.
func (c *Catalog) Section(pluginID string) (api.Section, error) {
	section := api.Section{Plugin: pluginID, Config: c.Runtime.Plugins[pluginID].Config.Clone()}
	_, err := c.Plugin(pluginID)
	if err == nil && section.Config != nil {
		err = section.Config.Format(jsontext.ReorderRawObjects(true))
	}
	hash := sha256.Sum256(section.Config)
	section.Hash = hex.EncodeToString(hash[:])
	return section, err
}

// WriteSection replaces a plugin's own settings.
func (l *Ledger) WriteSection(pluginID string, write api.SectionWrite) (written api.SectionWritten, err error) {
	if written.FollowUp, err = followUp(write.AfterWrite); err != nil {
		return written, err
	}
	before, err := l.Catalog().Section(pluginID)
	switch {
	case err != nil:
		return written, err
	case write.BaseHash != "" && write.BaseHash != before.Hash:
		return written, api.Errorf(api.CodeConflict, "the plugin's settings have changed since baseHash: read them again")
	case len(write.Config) > api.MaxSectionBytes:
		return written, api.Errorf(api.CodeTooLarge, "config has %d bytes, and the limit is %d: keep data in a keyed store", len(write.Config), api.MaxSectionBytes)
	}
	if err := l.replaceSettings(pluginID, write.Config); err != nil {
		return written, err
	}
	written.PreviousHash = before.Hash
	written.Section, err = l.Catalog().Section(pluginID)
	return written, err
}

// replaceSettings is no merge patch, since one of those cannot write a null.
func (l *Ledger) replaceSettings(pluginID string, settings jsontext.Value) error {
	manifest, err := config.ParseManifest(l.tx.Get(manifestKey(pluginID)))
	if err == nil {
		err = manifest.CheckConfig(settings)
	}
	if err != nil {
		return err
	}
	var document struct {
		Plugins map[string]config.PluginSettings `json:"plugins"`
		Rest    jsontext.Value                   `json:",embed"`
	}
	document.Plugins = map[string]config.PluginSettings{}
	l.decodeJSON(l.tx.Get(store.Table(tableConfig)), &document)
	document.Plugins[pluginID] = config.PluginSettings{Config: settings}
	authored, err := json.Marshal(document, json.Deterministic(true))
	if err == nil {
		_, err = config.ParseRuntime(authored)
	}
	if err == nil {
		l.tx.Set(store.Table(tableConfig), authored)
		l.catalogChanged()
	}
	return err
}

func followUp(wish api.AfterWrite) (api.FollowUp, error) {
	switch wish.Mode {
	case "", "auto":
		return api.FollowUp{AfterWrite: api.AfterWrite{Mode: "auto"}}, nil
	case "none", "restart":
		return api.FollowUp{AfterWrite: wish, RequiresRestart: wish.Mode == "restart"}, checkID("afterWrite.reason", wish.Reason)
	}
	return api.FollowUp{}, api.Invalidf("afterWrite.mode %.40q is unknown: use auto, none or restart", wish.Mode)
}
