package main

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/undlq/undlq/internal/message"
)

func TestTallyFindsEachKindOfDamage(t *testing.T) {
	l := newLetters(6)
	arrived, stayed := l.tally(), l.tally()
	for i := range 6 {
		m := l.make(i, kib)
		if size := message.Size(m.Body, m.Attributes); size != kib || !json.Valid([]byte(m.Body)) {
			t.Fatalf("letter of %d bytes: %s", size, m.Body)
		}
		switch i {
		case 0:
			arrived.add(m.Body, m.Attributes)
		case 1:
			arrived.add(m.Body, m.Attributes)
			arrived.add(m.Body, m.Attributes)
		case 2:
			arrived.add(m.Body+" ", m.Attributes)
		case 3:
			arrived.add(m.Body, nil)
		case 4:
			stayed.add(m.Body, m.Attributes)
		}
	}
	if got, want := arrived.damage(stayed), (damage{lost: 3, doubled: 1, changed: 2}); got != want || got.err() == nil {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestBusiestSecondSlides(t *testing.T) {
	var times []time.Time
	for _, millis := range []int64{0, 900, 950, 1100, 1899, 1900, 5000} {
		times = append(times, time.UnixMilli(millis))
	}
	if got := busiestSecond(times); got != 4 {
		t.Errorf("got %d, want 4", got)
	}
}
