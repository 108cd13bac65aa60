package store

import "testing"

func TestContentIsRecalledWhetherOrNotItIsAtHand(t *testing.T) {
	r := newRig(t)
	texts := map[*Content]string{}
	for i := range 3 * recentBytes / InlineBytes { // so that the first are forgotten
		text := randomBytes(InlineBytes)
		upload := r.NewUpload(t.Context())
		upload.Hot = i%2 == 0
		_, err := upload.Write(text)
		check(t, err)
		check(t, upload.Finish())
		r.update(func(tx *Tx) {
			tx.Expect(1) // which never comes
			texts[new(upload.Keep(tx))] = string(text)
		})
	}
	check(t, r.Peek(func(view *Tx) error {
		for content, text := range texts {
			if got, err := r.Recall(view, *content); string(got) != text {
				t.Errorf("content %d came back changed: %v", content.serial, err)
			}
		}
		return nil
	}))
}
