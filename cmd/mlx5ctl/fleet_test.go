//go:build linux

package main

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAStoredFleetReportStillOpensWhole(t *testing.T) {
	const stored = "testdata/stored/fleet-1.json"
	var before, after map[string]any
	text, err := os.ReadFile(stored)
	if err != nil || json.Unmarshal(text, &before) != nil || json.Unmarshal(outputOf(t, exitOK, "report --json "+stored), &after) != nil {
		t.Fatal("the stored report is not JSON", err)
	}
	if diff := cmp.Diff(before, after); diff != "" {
		t.Error(diff)
	}
}
