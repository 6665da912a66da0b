package main

import (
	"encoding/json"
	"io"

	"github.com/runtimewait/runtimewait/preflight"
	"github.com/runtimewait/runtimewait/readiness"
)

// document is what --json prints. Every key is always there, and a list is never null.
type document struct {
	Ready    bool          `json:"ready"`
	Runtimes []runtimeJSON `json:"runtimes"`
}

type runtimeJSON struct {
	Endpoint   string           `json:"endpoint"`
	Source     string           `json:"source"`
	Ready      bool             `json:"ready"`
	API        readiness.API    `json:"api"`
	Runtime    string           `json:"runtime"`
	Version    string           `json:"version"`
	APIVersion string           `json:"apiVersion"`
	Conditions []conditionJSON  `json:"conditions"`
	Reason     readiness.Reason `json:"reason"`
	Message    string           `json:"message"`
	Hint       string           `json:"hint"`
	Attempts   int              `json:"attempts"`
	ElapsedMs  int64            `json:"elapsedMs"`
	Preflight  []findingJSON    `json:"preflight"`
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

func printJSON(w io.Writer, r result) error {
	doc := document{Ready: r.err == nil}
	for _, runtime := range r.runtimes {
		s := runtime.status
		entry := runtimeJSON{
			Endpoint: s.Endpoint, Source: s.Source, Ready: s.Ready, API: s.API,
			Runtime: s.Runtime, Version: s.Version, APIVersion: s.APIVersion, Conditions: []conditionJSON{},
			Reason: s.Reason, Message: s.Message, Hint: s.Hint,
			Attempts: s.Attempts, ElapsedMs: s.Elapsed.Milliseconds(), Preflight: []findingJSON{},
		}
		for _, condition := range s.Conditions {
			entry.Conditions = append(entry.Conditions, conditionJSON(condition))
		}
		for _, finding := range runtime.findings {
			entry.Preflight = append(entry.Preflight, findingJSON(finding))
		}
		doc.Runtimes = append(doc.Runtimes, entry)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(doc)
}
