package console

import (
	"errors"
	"strings"
	"testing"

	"github.com/perchplane/perch/shared/manifest"
	"github.com/perchplane/perch/shared/problem"
)

func TestOnlyARefusalIsBlamedOnTheText(t *testing.T) {
	read, err := manifest.Read("", strings.NewReader("{apiVersion: perch/v1, kind: Namespace, metadata: {name: a}}"))
	if err != nil {
		t.Fatal(err)
	}
	for status, want := range map[int]bool{403: true, 409: true, 422: true, 429: false, 500: false, 503: false} {
		if _, got := errors.AsType[manifest.Mistakes](blame(read[0], problem.New(status, "no"))); got != want {
			t.Errorf("status %d is a mistake: %t", status, got)
		}
	}
}

func TestAnEmptyEditorSaysSo(t *testing.T) {
	if _, err := new(editor).weigh(nil); err == nil || !strings.Contains(err.Error(), "holds no manifest") {
		t.Errorf("got %v", err)
	}
}
