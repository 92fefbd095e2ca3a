package phrase

import "testing"

func TestCount(t *testing.T) {
	for n, want := range map[int]string{
		0: "0 runs", 1: "1 run", 999: "999 runs", 1000: "1,000 runs", 1234567: "1,234,567 runs", -123: "-123 runs", -123456: "-123,456 runs",
	} {
		if got := Count(n, "run"); got != want {
			t.Errorf("Count(%d) = %q, want %q", n, got, want)
		}
	}
}

func TestClosest(t *testing.T) {
	known := []string{"cause", "dry-run", "max_bounces", "to"}
	for word, want := range map[string]string{"cuase": "cause", "dryrun": "dry-run", "Bounces": "max_bounces", "colour": ""} {
		if got := Closest(word, known); got != want {
			t.Errorf("Closest(%q) = %q, want %q", word, got, want)
		}
	}
}
