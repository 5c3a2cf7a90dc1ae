package main

import (
	"testing"
	"time"
)

func TestEveryFieldOfTheSchemaHasAProbeThatIsAdmitted(t *testing.T) {
	a, err := newAuthor(100, 1000, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	refusals := map[string][]error{}
	admitted := map[string]bool{}
	for _, p := range a.probes {
		if admitted[p.field] {
			continue
		}
		err := a.admit(a.request(p, 1))
		admitted[p.field], refusals[p.field] = err == nil, append(refusals[p.field], err)
	}
	for field, ok := range admitted {
		if !ok {
			t.Errorf("%s: %v", field, refusals[field])
		}
	}
}
