package main

import (
	"encoding/json"
	"io"

	"github.com/runtimewait/runtimewait/internal/call"
	"github.com/runtimewait/runtimewait/preflight"
)

// document is what --json prints. Every key is always there, and a list is never null.
type document struct {
	Ready    bool          `json:"ready"`
	Runtimes []runtimeJSON `json:"runtimes"`
}

type runtimeJSON struct {
	Endpoint   string          `json:"endpoint"`
	Source     string          `json:"source"`
	Ready      bool            `json:"ready"`
	API        string          `json:"api"`
	Runtime    string          `json:"runtime"`
	Version    string          `json:"version"`
	APIVersion string          `json:"apiVersion"`
	Conditions []conditionJSON `json:"conditions"`
	Reason     string          `json:"reason"`
	Message    string          `json:"message"`
	Hint       string          `json:"hint"`
	Attempts   int             `json:"attempts"`
	ElapsedMs  int64           `json:"elapsedMs"`
	Preflight  []findingJSON   `json:"preflight"`
	Restarts   int             `json:"restarts"`
	Service    *serviceJSON    `json:"service"`
}

type serviceJSON struct {
	Unit      string `json:"unit"`
	State     string `json:"state"`
	Restarts  int    `json:"restarts"`
	LastError string `json:"lastError"`
}

type conditionJSON struct {
	Type    string `json:"type"`
	Status  bool   `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

type findingJSON struct {
	Check   preflight.Check  `json:"check"`
	Result  preflight.Result `json:"result"`
	Message string           `json:"message"`
	Hint    string           `json:"hint"`
}

func newRuntimeJSON(s call.Status, findings []preflight.Finding) runtimeJSON {
	entry := runtimeJSON{
		Endpoint: s.Endpoint, Source: s.Source, Ready: s.Ready, API: s.API,
		Runtime: s.Runtime, Version: s.Version, APIVersion: s.APIVersion, Conditions: []conditionJSON{},
		Reason: string(s.Reason), Message: s.Message, Hint: s.Hint,
		Attempts: s.Attempts, ElapsedMs: s.Elapsed.Milliseconds(), Preflight: []findingJSON{},
		Restarts: s.Restarts, Service: (*serviceJSON)(s.Service),
	}
	for _, condition := range s.Conditions {
		entry.Conditions = append(entry.Conditions, conditionJSON(condition))
	}
	for _, finding := range findings {
		entry.Preflight = append(entry.Preflight, findingJSON(finding))
	}
	return entry
}

func newEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// printResult prints the one document of a wait. A watch has printed its lines, unless it could not begin.
func printResult(w io.Writer, watch bool, outcomes []call.Outcome, failure *call.Failure) error {
	encoder := newEncoder(w)
	if watch {
		if failure == nil {
			return nil
		}
		return encoder.Encode(newRuntimeJSON(failure.Status, nil))
	}
	doc := document{Ready: failure == nil}
	for _, outcome := range outcomes {
		doc.Runtimes = append(doc.Runtimes, newRuntimeJSON(outcome.Status, outcome.Report.Findings))
	}
	encoder.SetIndent("", "  ")
	return encoder.Encode(doc)
}

// jsonLines is the progress of --watch --json: one line for each change.
type jsonLines struct{ encoder *json.Encoder }

func (l jsonLines) update(_ int, s call.Status) {
	_ = l.encoder.Encode(newRuntimeJSON(s, nil)) // Flush has the error
}

func (jsonLines) finish() {}
